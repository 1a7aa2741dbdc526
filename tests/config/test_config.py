import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from config.generate import ROOT, generated
from stream_iforest.settings.loading import known_settings, load
from tests.support.commands import run_in_process

EXAMPLE = ROOT / "config" / "example.yaml"


def validator(name):
    schema = json.loads((ROOT / "config" / "schemas" / f"{name}.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_schemas_and_the_reference_have_not_drifted():
    stale = [path.name for path, text in generated().items() if path.read_text("utf-8") != text]
    assert not stale, "run: python -m config.generate"


def test_the_reference_has_every_setting():
    page = (ROOT / "docs" / "settings.md").read_text("utf-8")
    assert [key for key, _ in known_settings() if f"| `{key}` |" not in page] == []


def test_the_example_loads_and_fits_the_schema():
    assert load(EXAMPLE).entity == "merchant"
    validator("config").validate(yaml.safe_load(EXAMPLE.read_text()))


def test_what_the_example_comments_out_loads_too(tmp_path, monkeypatch):
    text = EXAMPLE.read_text()
    for key in ("tls", "sasl", "fields", "notify"):
        text = text.replace(f"# {key}:", f"{key}:")
    (tmp_path / "all.yaml").write_text(text)
    monkeypatch.setenv("KAFKA_PASSWORD", "hunter2")
    settings = load(tmp_path / "all.yaml")
    assert (settings.kafka.sasl.password, len(settings.fields)) == ("hunter2", 3)


@pytest.mark.parametrize(
    "config", [{"entty": "a"}, {"forest": {"trees": 0}}, {"alerts": {"new_normal_after": "soon"}}]
)
def test_the_config_schema_refuses_mistakes(config):
    assert not validator("config").is_valid(config)


@pytest.mark.parametrize(
    "settings", [[], ["input.time=t", "entity=[shop, kind]"], ["alerts.include=[shop]"]]
)
def test_real_records_fit_their_schemas(tmp_path, rng, settings):
    events = [
        {"t": 1.8e9 + row, "amount": amount, "kind": "ab"[row % 2], "shop": f"s{row % 3}"}
        for row, amount in enumerate(rng.normal(100, 5, 5000).tolist())
    ]
    for row, change in enumerate([{"amount": 9e9}, {"kind": "new"}, {"amount": None}]):
        events[3000 + 500 * row] |= change
    (tmp_path / "in.jsonl").write_text("\n".join([*map(json.dumps, events), "{broken"]))
    options = [f"--set={setting}" for setting in settings]
    done = run_in_process("backtest", tmp_path / "in.jsonl", "--out", tmp_path, *options)
    assert done.returncode == 0

    reference = (ROOT / "docs" / "records.md").read_text("utf-8")
    for name in ("alert", "incident", "reject"):
        checker, lines = validator(name), (tmp_path / f"{name}s.jsonl").read_text().splitlines()
        keys = checker.schema["$defs"][name.title()]["properties"].keys()
        assert [key for key in keys if f"`{key}`" not in reference] == []
        assert lines
        for record in map(json.loads, lines):
            checker.validate(record)
            assert record.keys() <= keys
            assert not checker.is_valid(record | {"source": {}})
