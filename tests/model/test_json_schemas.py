"""The JSON Schemas are fresh, and an editor that uses them agrees with the reader."""

import json
import runpy

import jsonschema
import pytest
from hypothesis import given
from strategies import selector_dicts
from support import FIXTURES, ROOT

import selbuild
from selbuild.formats.selector_file import dumps

SELECTOR = json.loads((ROOT / "schemas/selector.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SELECTOR)


def test_schemas_are_fresh():
    wanted = runpy.run_path(str(FIXTURES / "make_schemas.py"))["schema_files"]()
    found = {path: path.read_text() for path in (ROOT / "schemas").iterdir()}
    assert found == wanted, "run 'make schemas'"
    for text in found.values():
        jsonschema.Draft202012Validator.check_schema(json.loads(text))


@given(selector_dicts)
def test_accepts_well_formed_selectors(data):
    VALIDATOR.validate(data)


def test_accepts_what_generators_write():
    VALIDATOR.validate(json.loads(dumps(selbuild.load(FIXTURES / "models"), "json")))
    VALIDATOR.validate({"kernel_metadata": [], "operators": {"a::b": {"debug_info": [None]}}})


@pytest.mark.parametrize(
    "data",
    [
        {"operatos": {}},
        {"operators": {"add": {}}},
        {"operators": {"a::b": {"root": True}}},
        {"operators": ["a::b"]},
        {"kernel_metadata": {"k": ["Flaot"]}},
        {"et_kernel_metadata": {"a::b": ["v2"]}},
    ],
)
def test_rejects_what_the_reader_rejects(data):
    assert not VALIDATOR.is_valid(data)
    with pytest.raises(selbuild.SelbuildError):
        selbuild.Selector.from_yaml_dict(data)
