import hashlib
from pathlib import Path

import pytest


def test_init_hash_and_diff(cli, vectors):
    expected = vectors["knobs-hash-defaults"]["expected"]
    assert cli("manifest", "init", "a.json").exit_code == 0
    assert "already exists" in cli("manifest", "init", "a.json").stderr
    assert cli("manifest", "hash", "a.json").stdout.strip() == expected["hash"]
    scaled = expected["json"].replace('"weights"', '"scale":[1,10],"weights"').encode()
    assert (
        hashlib.sha256(scaled).hexdigest()
        in cli("manifest", "hash", "a.json", "--scale=1:10").stdout
    )
    Path("b.json").write_text(
        cli("manifest", "init").stdout.replace('"c": 1.0', '"c": 1'), "utf-8-sig"
    )
    assert cli("manifest", "diff", "a.json", "a.json").exit_code == 0
    result = cli("manifest", "diff", "a.json", "b.json")
    assert (result.exit_code, result.stdout) == (1, "lens.c: 1.0 -> 1\n")


@pytest.mark.parametrize(
    "content, named",
    [
        ('{"eps_a": 0}', "eps_a"),
        ('{"eps_a": NaN}', "NaN"),
        ('{"gate": {"mode": "add"}}', "gate.mode"),
        ('{"bands": {"A+": 0.95}}', "edges must fall"),
        ('{"traffic": "live"}', "traffic"),
        ('{"eps_a": 0.1, "eps_a": 0.2}', "stands twice"),
        ("eps_a: 0.1", "not a JSON manifest"),
        pytest.param("[" * 100_000, "not a JSON manifest", id="deep"),
    ],
)
def test_a_bad_manifest_is_refused_by_name(cli, content, named):
    Path("m.json").write_text(content)
    result = cli("manifest", "hash", "m.json")
    assert result.exit_code == 2
    assert "m.json" in result.stderr
    assert named in result.stderr
