import json

import pytest
from jsonschema import Draft202012Validator

import ssm_schemas
from tests.report import scenarios

SCHEMA = ssm_schemas.load("report.schema.json")


def closed(schema):
    """The published schema lets fields be added. This one finds those that it does not describe."""
    if not isinstance(schema, dict):
        return schema
    found = {key: closed(value) for key, value in schema.items()}
    return found | {"additionalProperties": False} if "required" in schema else found


def test_it_is_a_valid_schema():
    Draft202012Validator.check_schema(SCHEMA)


@pytest.mark.parametrize("name", scenarios.SMALL)
def test_it_describes_every_field_of_a_report(name):
    Draft202012Validator(closed(SCHEMA)).validate(scenarios.report(name))


def test_it_describes_the_reports_of_real_logs(real_data):
    for report in (scenarios.wildbench(real_data), scenarios.llmperf(real_data)):
        Draft202012Validator(closed(SCHEMA)).validate(json.loads(report.to_json()))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"format": 1', '"format": 2'),
        ('"winner"', '"victor"'),
        ('"band": "A0"', '"band": "B"'),
        ('"rank": 1', '"rank": 0'),
        ('"ci": [', '"ci": [0, '),
    ],
)
def test_it_refuses_a_damaged_report(old, new):
    damaged = json.dumps(scenarios.report("two vendors")).replace(old, new)
    assert not Draft202012Validator(SCHEMA).is_valid(json.loads(damaged))
