import json

import jsonschema
import pytest
import yaml
from conftest import ROOT

import rulemill
from rulemill.config.loader import load

START = "source: {path: data.csv}\n"


def loaded(project, text, *overrides):
    return load(project.write(START + text, "plant.yaml"), overrides).config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "mining:\n  min_support: 5",
            "plant.yaml:3: mining.min_support is 5 but must be at most 1. For 5%, write 0.05.",
        ),
        ("mining:\n  minsupport: 0.1", "plant.yaml:3: mining.minsupport is not a known key. Did you mean min_support?"),
        ("minning: {}", "plant.yaml:2: minning is not a known key. Did you mean mining?"),
        ("seed: 1\nseed: 2", "plant.yaml:3: seed is already set on line 2."),
        ("seed: one", "plant.yaml:2: seed is one but must be a whole number."),
        ("mining: {algorithm: fpgrwth}", "Did you mean fpgrowth?"),
        ("mining: [a]", "mining is a list but must be a mapping"),
        ("policies: {mining: {retries: 1}}", "policies.mining is not a known key. Did you mean mine?"),
        ("policies: {mine: {timeout: soon}}", "policies.mine.timeout is soon but must be a duration such as 30s"),
        ("columns:\n  x: {bins: {edges: [2, 1]}}", "plant.yaml:3: columns.x.bins.edges is [2.0, 1.0] but must rise"),
        ("columns:\n  x: {type: category, min: 0}", "columns.x.min needs `type: number`"),
        ("discretize: {method: supervised}", "discretize.method is supervised, which needs a `target`"),
        ("validation: {by: time}", "a column must be declared with `type: time`"),
        ("name: ../elsewhere", "must be usable as a folder name"),
        ("name: ${NOT_SET_ANYWHERE}", "plant.yaml:2: the environment variable NOT_SET_ANYWHERE is not set"),
        ("mining:\n\tmax_length: 2", "plant.yaml:3: this is not valid YAML"),
        ("seed: " + "[" * 5000, "nested more than 30 levels"),
        ("seed: &loop [*loop]", "past the limit"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)), "past the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_gives_its_place_value_and_remedy(project, text, message):
    with pytest.raises(rulemill.RulemillError) as fault:
        loaded(project, text)
    assert message in str(fault.value)


def test_a_column_that_the_source_lacks_is_placed_too(project):
    project.write("voltage,grade\n1.5,ok\n")
    with pytest.raises(
        rulemill.RulemillError, match=r"plant\.yaml:3: columns\.voltge is not a column.*Did you mean voltage"
    ):
        rulemill.run(project.write(START + "columns:\n  voltge: number", "plant.yaml"), track=False)


def test_values_mean_what_was_typed(project):
    config = loaded(
        project,
        "target: {column: 04, adverse: [no, null]}\n"
        "mining: {min_confidence: 1/3, min_support: 1e-4, max_length: null}\nvalidation: {holdout: 25%}\nfindings:\n",
    )
    assert (config.target.column, config.target.adverse) == ("04", ("no", "null"))
    assert (config.mining.min_confidence, config.mining.min_support, config.mining.max_length) == (1 / 3, 1e-4, None)
    assert config.validation.holdout == 0.25


def test_paths_policies_the_environment_and_overrides(project, monkeypatch):
    monkeypatch.setenv("PLANT", "north")
    text = "name: ${PLANT}\ntarget: grade\npolicies: {default: {retries: 5, cache: 1h}, mine: {cache: 0}}"
    config = loaded(project, text, "target.adverse=[bad]", 'columns."a.b".format=%d/%m/%Y')
    assert (config.name, config.source.path) == ("north", project.folder / "data.csv")
    assert (config.policy("mine").retries, config.policy("mine").cache, config.policy("read").cache) == (5, 0, 3600)
    assert (config.target.column, config.target.adverse, config.time) == ("grade", ("bad",), "a.b")
    with pytest.raises(rulemill.RulemillError, match=r"^--set: mining\.min_suport is not a known key"):
        loaded(project, "", "mining.min_suport=0.1")


def test_every_query_stays_as_written(project, monkeypatch):
    monkeypatch.setenv("PW", "hunter2")
    query = "SELECT '${PW}'"
    origin = {"url": "sqlite://", "query": query}
    path = project.configure(source=origin | {"master": origin | {"key": "lot"}}, monitoring={"source": origin})
    for overrides in ([], [f"source.query={query}"], [f"monitoring.source={json.dumps(origin)}"]):
        stored = load(path, overrides).resolved()
        assert stored.count(query) == 3
        assert "hunter2" not in stored


CONFIGS = sorted((ROOT / "config").rglob("*.yaml"))


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_the_stored_config_loads_to_the_same(project, path, monkeypatch):
    monkeypatch.setenv("RULEMILL_DATA", "/data")
    pipeline = load(path)
    assert load(project.write(pipeline.resolved(), "stored.yaml")).config.model_dump() == pipeline.config.model_dump()


def test_the_published_schema_fits_the_configs():
    schema = json.loads((ROOT / "rulemill/config/schema.json").read_text())
    for path in CONFIGS:
        jsonschema.validate(json.loads(json.dumps(yaml.safe_load(path.read_bytes()), default=str)), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"source": "a.csv", "mining": {"minsupport": 1}}, schema)
