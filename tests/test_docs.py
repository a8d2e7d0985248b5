import re
import shlex
import shutil
import subprocess
import sys

import pytest
import typer
from conftest import ROOT

import rulemill
from docs import reference
from rulemill.cli.commands import app
from rulemill.config.loader import load

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


def test_the_readmes_commands_and_python_run(project):
    shutil.copytree(ROOT / "config/data", project.folder / "config/data")
    commands = [line for block in blocks(PAGES[0], "sh") for line in block.splitlines() if line.startswith("rulemill")]
    assert len(commands) == 4
    for command in commands:
        assert project.command(*shlex.split(command)[1:]).stdout
    [notebook] = blocks(PAGES[0], "python")
    assert len([line for line in notebook.splitlines() if line]) == 5
    script = notebook + "print(result)"
    assert "\n  When " in subprocess.check_output([sys.executable, "-c", script], cwd=project.folder, text=True)


def test_the_notebook_examples_run(project, monkeypatch, capsys):
    shutil.copytree(ROOT / "config/data", project.folder / "config/data")
    monkeypatch.chdir(project.folder)
    exec("".join(blocks(ROOT / "docs/notebooks.md", "python")), {})
    assert "no other rule fits" in capsys.readouterr().out
    assert (project.folder / "lots.html").exists()


@pytest.mark.parametrize("name", ["causes.md", "decisions.md"])
def test_a_worked_example_prints_what_its_page_shows(name, capsys):
    page = ROOT / "docs" / name
    exec(blocks(page, "python")[0], {})
    assert " ".join(capsys.readouterr().out.split()) in " ".join(page.read_text("utf-8").split())


def test_the_readme_quotes_the_example(example):
    assert example.result.table("findings")["sentence"][0] in " ".join(PAGES[0].read_text("utf-8").split())


def test_the_generated_references_are_current():
    for path, text in reference.generated().items():
        assert path.read_text("utf-8") == text, "run `make reference`"


def test_every_command_option_and_python_name_is_documented():
    manual = (ROOT / "docs/commands.md").read_text("utf-8")
    for name, command in typer.main.get_command(app).commands.items():
        section = next(part for part in manual.split("\n## ") if f"`rulemill {name} " in part.partition("\n")[0])
        assert all(option in section for own in command.params for option in own.opts if option.startswith("-"))
    assert all(f"rulemill.{name}" in manual for name in rulemill.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_yaml_loads(project, page):
    assert all((page.parent / link).exists() for link in re.findall(r"\]\(([\w/.]+)[#)]", page.read_text("utf-8")))
    for text in blocks(page, "yaml"):
        assert load(
            project.write(text if re.search("^source:", text, re.M) else f"source: a.csv\n{text}", "plant.yaml")
        )


@pytest.mark.slow
def test_the_tutorial_runs_and_quotes_its_results(project, data):
    page, printed = ROOT / "docs/tutorial.md", ""
    project.write((data / "winequality-white.csv").read_bytes(), "winequality-white.csv")
    for line in "".join(blocks(page, "sh")).splitlines():
        if not line.startswith("rulemill"):
            subprocess.run(line, shell=True, cwd=project.folder, check=True)
            continue
        printed += project.command(*shlex.split(line)[1:]).stdout
        project.write(*blocks(page, "yaml"), "wine.yaml")
    quoted = [
        " ".join(text.split()) for text in re.findall(r"```\n((?:When|Run) .*?)```", page.read_text("utf-8"), re.S)
    ]
    assert len(quoted) == 2
    assert all(text in printed for text in (*quoted, "3,982 rules: 26 confirmed", "nothing new"))
