"""Who can read the workspace, and the files that are made from it."""

import os
import stat
import subprocess
from pathlib import Path

import pytest

import rulemill
from rulemill import sql
from rulemill.store.workspace import Workspace

as_root = pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can act as another user")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def plant(project, lots):
    project.folder.chmod(0o755)
    project.result = project.run(lots[:300], target="quality", columns={"lot": "id"}, mining={"max_length": 2})
    project.workspace = project.folder / ".rulemill/plant"
    return project


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def readable_by_nobody(project):
    """The files of the project that the user `nobody` can open by name."""
    names = [str(path.relative_to(project.folder)) for path in project.folder.rglob("*") if path.is_file()]
    script = 'for name; do if test -r "$name"; then echo "$name"; fi; done'
    listed = subprocess.check_output(
        ["sh", "-c", script, "sh", *names], cwd=project.folder, user="nobody", group=65534, extra_groups=[], text=True
    )
    return set(listed.splitlines())


@as_root
def test_another_user_can_read_nothing_that_is_made_from_the_source(plant, lots):
    (plant.folder / "data.csv").chmod(0o600)
    plant.write(lots[300:400], "new.csv").chmod(0o600)
    plant.write("an earlier, open export", "all.xlsx")
    rulemill.monitor(plant.config, plant.folder / "new.csv", track=False)
    rulemill.export(plant.config, plant.folder / "all.xlsx")
    rulemill.export(plant.config, plant.folder / "tables", tables=["clean"])
    plant.command("score", "plant.yaml", "new.csv", "-o", "graded.csv", "--no-track")
    assert readable_by_nobody(plant) == {"plant.yaml"}


@as_root
def test_a_shared_workspace_stays_open_to_its_group(plant):
    (plant.workspace / "shared").touch()
    os.chown(plant.workspace, -1, 65534)
    plant.workspace.chmod(0o750)
    result = rulemill.run(plant.config, track=False)
    assert str(result.database.relative_to(plant.folder)) in readable_by_nobody(plant)


def test_an_open_workspace_is_closed_by_its_next_use(plant):
    for use in (rulemill.results, rulemill.baseline):
        plant.workspace.chmod(0o755)
        use(plant.config)
        assert mode(plant.workspace) == 0o700


def test_the_folder_is_private_from_its_first_moment(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "chmod", lambda *_: None)  # so it cannot be made open and closed afterwards
    assert mode(Workspace(tmp_path / "far/plant").create()) == 0o700


def test_nothing_is_written_to_a_folder_that_cannot_be_closed(plant, monkeypatch):
    plant.workspace.chmod(0o777)
    monkeypatch.setattr(Path, "chmod", lambda *_: None)  # as on a disk that keeps no permissions
    with pytest.raises(rulemill.RulemillError, match=r"open to other users.*create the file .*shared"):
        rulemill.run(plant.config, track=False)
    assert len(Workspace(plant.workspace).history()) == 1
    assert len(rulemill.results(plant.config).table("clean"))


def test_duckdb_spills_to_a_private_folder_that_goes_with_the_connection(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with sql.connect() as connection:
        connection.execute("SET memory_limit = '30MB'; SET threads = 1")
        connection.execute("CREATE TABLE big AS SELECT random() FROM range(5000000)")
        spilled = Path(connection.sql("SELECT path FROM duckdb_temporary_files()").fetchall()[0][0])
        assert mode(spilled.parent) == 0o700
        assert not [*tmp_path.iterdir()]
    del connection
    assert not spilled.parent.exists()
