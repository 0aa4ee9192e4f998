import json
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

import ssm_transforms as ssm
from ssm_transforms.core.align import rsi_from_scale
from ssm_transforms.core.compare import anytime_half_width
from ssm_transforms.core.manifest import canonical_json
from ssm_transforms.core.windows import iso_utc, parse_window, window_start
from tests.ledgers import group_of, report_of, scored

VECTORS = json.loads((Path(__file__).parents[1] / "vectors.json").read_bytes())["vectors"]


def each(op):
    found = [vector for vector in VECTORS if vector["op"] == op]
    assert found
    cases = [(v["inputs"], v["expected"], v["tolerance"]) for v in found]
    return pytest.mark.parametrize(
        "given, expected, tolerance", cases, ids=[v["id"] for v in found]
    )


def near(expected, tolerance):
    return pytest.approx(expected, abs=tolerance)


def rows_of(vectors, **vendors):
    return scored(**{name: vectors[key]["inputs"]["rows"] for name, key in vendors.items()})


@each("clamp_round_trip")
@pytest.mark.parametrize("shape", [float, np.array])
def test_clamp(given, expected, tolerance, shape):
    a = shape(given["a"])
    found = {
        "clamp_align": ssm.clamp_align(a),
        "to_u": ssm.to_u(a),
        "from_u": ssm.from_u(ssm.to_u(a)),
    }
    assert {name: float(value) for name, value in found.items()} == near(expected, tolerance)


@each("fuse")
def test_fuse(given, expected, tolerance):
    merged = ssm.fuse_init()
    for a, w in given["items"]:
        ssm.fuse_merge(merged, ssm.fuse_add(ssm.fuse_init(), a, w))
    value = ssm.fuse_value(merged)
    found = {"U": merged.U, "W": merged.W, "value": value, "band": ssm.to_band(value)}
    assert found == near(expected, tolerance)
    assert ssm.fuse_add(ssm.fuse_init(), *np.array(given["items"]).T) == merged


@each("rsi_from_e")
def test_rsi_from_e(given, expected, tolerance):
    assert ssm.rsi_from_e(**given) == near(expected, tolerance)
    assert ssm.rsi_from_e(**given | {"e_items": np.array(given["e_items"])}) == near(
        expected, tolerance
    )


@each("gate_apply")
def test_gate(given, expected, tolerance):
    assert ssm.gate_apply(**given) == near(expected, tolerance)
    assert ssm.gate_apply(**given | {"RSI": np.array([given["RSI"]])})[0] == ssm.gate_apply(**given)


@each("path")
def test_path(given, expected, tolerance):
    path, values = ssm.path_init(), []
    for step in given["steps"]:
        ssm.path_pop(path) if step == "pop" else ssm.path_push(path, **step)
        values.append(ssm.path_value(path))
    assert values == near(expected, tolerance)


@each("to_band")
def test_bands(given, expected, tolerance):
    assert [ssm.to_band(x) for x in given["x"]] == expected
    assert ssm.to_band(np.array(given["x"])).tolist() == expected


@each("pool")
def test_pool(given, expected, tolerance):
    manifest = ssm.Manifest({"gate": {"mode": given["mode"]}})
    (vendor,) = group_of(scored(A=given["rows"]), manifest=manifest)["vendors"]
    expected = dict(expected)
    assert list(vendor["bands"].values()) == expected.pop("band_counts")
    assert {name: vendor[name] for name in expected} == near(expected, tolerance)


@each("rank")
def test_rank(given, expected, tolerance, vectors):
    group = group_of(rows_of(vectors, **given))
    first, second = group["vendors"]
    assert [first["vendor"], second["vendor"]] == expected["order"]
    assert first["RSI_pool_env"] - second["RSI_pool_env"] == near(expected["margin"], tolerance)
    assert group["winner"] is None


@each("rank_summaries")
def test_tie_breaks(given, expected, tolerance):
    rows = []
    for vendor in given["vendors"]:
        # Weightless rows fill the upper bands, and leave the pool where the last row puts it.
        best, good, fair, *_ = vendor["band_counts"]
        weightless = [0.95] * best + [0.7] * good + [0.0] * (fair - 1)
        scores = [*((rsi, 0) for rsi in weightless), (vendor["RSI_pool_env"], 1)]
        costs = {"tokens": vendor["mean_tokens"], "lat_ms": vendor["mean_lat_ms"]}
        rows += [{"vendor": vendor["vendor"], "RSI": rsi, "w": w, **costs} for rsi, w in scores]
    assert [vendor["vendor"] for vendor in group_of(rows)["vendors"]] == expected


@each("cross_check")
def test_cross_check(given, expected, tolerance):
    manifest = ssm.Manifest({"gate": {"mode": given["mode"]}})
    rows = scored(A=[given["row"]], B=[given["row"] | {"RSI_env": 0.9}])
    assert report_of(rows[:1], manifest=manifest)["quality"]["stored_mismatches"] == 0
    assert report_of(rows, manifest=manifest)["quality"]["stored_mismatches"] == 1


@each("knobs_hash")
def test_knobs_hash(given, expected, tolerance):
    assert canonical_json(given["manifest"]) == expected["json"]
    assert ssm.knobs_hash(given["manifest"]) == expected["hash"]
    assert group_of(scored(A=[0.5]))["manifest"] == expected["hash"]


@each("bucket_stamp")
def test_bucket_stamp(given, expected, tolerance, vectors):
    rows = rows_of(vectors, B=given["B"], A=given["A"])
    shared = {"bucket": given["bucket"], "manifest": given["manifest"]}
    assert group_of([row | shared for row in rows])["bucket_stamp"] == expected


@each("window_start")
def test_window_start(given, expected, tolerance):
    unix_s = int(datetime.fromisoformat(given["iso_utc"]).timestamp())
    for unit, start in expected.items():
        assert iso_utc(window_start(unix_s, parse_window(f"1{unit[0]}"))).startswith(start)


@each("paired")
def test_paired(given, expected, tolerance):
    sides = {
        s: [{"RSI": x, "w": w} for x, w in zip(given[s], given["w"], strict=True)] for s in "ab"
    }
    (pair,) = group_of(scored(**sides))["pairs"]
    assert {name: pair[name] for name in expected} == near(expected, tolerance)


@each("anytime_half_width")
def test_anytime_half_width(given, expected, tolerance):
    assert anytime_half_width(**given, reach_u=ssm.to_u(1)) == near(expected, tolerance)


@each("scale")
def test_scale(given, expected, tolerance):
    assert rsi_from_scale(np.array(given["s"], float), given["scale"]).tolist() == expected
