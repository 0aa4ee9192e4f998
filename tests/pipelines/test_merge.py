import json
import math
import random
from pathlib import Path

import fastavro
import pytest

from ssm_transforms import Manifest
from ssm_transforms.ledger.state_file import state_to_bytes
from tests.ledgers import group_of, read_report, scored, state_of, traffic, write

LEDGER = traffic(300)
STORED = Path(__file__).with_name("state-format-1.avro")


def store(name, rows, **options):
    Path(name).write_bytes(state_to_bytes(state_of(rows, **options)))
    return name


def merged(cli, *args):
    result = cli("merge", *args, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_merged_shards_equal_one_run_in_any_grouping(cli):
    expected = cli("run", write("all.csv", LEDGER), "--by=svc", "--json").stdout_bytes
    for at, form in enumerate(["csv", "avro", "jsonl"]):
        rows = [row for row in LEDGER if int(row["req_id"]) % 3 == at]
        cli("run", write(f"{at}.{form}", rows), "--by=svc", "--window=1h", f"--out=shards/{at}")
    cli("merge", "shards/2", "shards/0/state.avro", "--window=1d", "--out=both")
    assert cli("merge", "shards", "--json").stdout_bytes == expected
    assert cli("merge", "shards/1", "both", "--json").stdout_bytes == expected


@pytest.mark.parametrize("window", ["1d", "1w"])
def test_hours_roll_up(cli, window):
    cli("run", write("all.csv", LEDGER), "--window=1h", "--out=hours")
    cli("run", "all.csv", "--window", window, "--out=direct")
    cli("merge", "hours", "--window", window, "--out=rolled")
    assert len(read_report("rolled")["groups"]) > 1
    assert Path("rolled/report.json").read_bytes() == Path("direct/report.json").read_bytes()


def test_one_shared_decision_is_refused(cli):
    a, b = store("a.avro", scored(A=[0.1] * 500)), store("b.avro", scored(A=[0.1], B=[0.2] * 500))
    result = cli("merge", a, b)
    assert result.exit_code == 2
    assert "b.avro: shares decisions with a.avro" in result.stderr


def test_a_state_without_ids_is_caught_even_inside_a_merged_one(cli):
    a, b = (store(f"{rsi}.avro", [{"vendor": "A", "RSI": rsi}]) for rsi in (0.1, 0.2))
    assert "same rows" in cli("merge", a, a).stderr
    assert "no req_id" in cli("merge", a, b, "--out=both").stderr
    assert "same rows" in cli("merge", "both", b).stderr


def test_large_states_say_what_their_sample_catches(cli):
    a = store("a.avro", scored(A=[0.1] * 20_480))
    stderr = cli("merge", a, store("b.avro", [{"vendor": "A", "req_id": "x", "RSI": 0.1}])).stderr
    caught = int(stderr.split("catches ")[1].split()[0])
    assert caught == pytest.approx(math.log(0.05) / math.log(0.9), abs=3)  # a tenth is sampled


def test_large_states_with_split_requests_are_not_called_free_of_overlap(cli):
    result = cli("merge", *(store(f"{v}.avro", scored(**{v: [0.1] * 3000})) for v in "AB"))
    assert "Some requests lie in several" in result.stdout
    assert "No overlap" not in result.stderr
    assert "No shared decision found" in result.stderr


def test_a_state_per_vendor_keeps_pools_exact_and_compares_unpaired(cli):
    rng = random.Random(0)
    ledger = scored(
        **{v: [rng.uniform(0, top) for _ in range(80)] for v, top in (("A", 0.9), ("B", 0.3))}
    )
    (group,) = merged(cli, store("a.avro", ledger[:80]), store("b.avro", ledger[80:]))["groups"]
    for key in ("U_env", "W", "RSI_pool_env", "bands"):
        assert [v[key] for v in group["vendors"]] == [v[key] for v in group_of(ledger)["vendors"]]
    (pair,) = group["pairs"]
    assert (pair["paired"], pair["complete"]) == (False, False)
    assert pair["p"] == group_of(ledger, map={"req_id": ""})["pairs"][0]["p"]
    assert "several states" in group["verdict"]


def test_items_of_one_answer_in_two_states_allow_no_test(cli):
    ledger = scored(A=[0.6 + at / 100 for at in range(30)], B=[0.1] * 30)
    states = [store(f"{item}.avro", [row | {"item_id": item} for row in ledger]) for item in "xy"]
    (group,) = merged(cli, *states)["groups"]
    assert (group["winner"], group["pairs"][0]["p"]) == (None, None)
    assert "shard them by request" in group["verdict"]


def test_different_manifests_stay_apart(cli):
    a, b = store("a.avro", LEDGER), store("b.avro", LEDGER, manifest=Manifest({"eps_a": 0.01}))
    assert len(merged(cli, a, b)["groups"]) == 2


@pytest.mark.parametrize(
    "options, window, named",
    [
        ({"by": "svc"}, "all", "--by"),
        ({"ungated": True}, "all", "--ungated"),
        ({"overlay": "w"}, "all", "--overlay"),
        ({"window": "7h"}, "1d", "(7h) do not nest"),
        ({}, "1d", "(all) do not nest"),
    ],
)
def test_states_that_do_not_fit_are_refused_by_name(cli, options, window, named):
    a, b = store("a.avro", LEDGER[:1], window="1h"), store("b.avro", LEDGER[-1:], **options)
    result = cli("merge", a, b, "--window", window)
    assert result.exit_code == 2
    assert named in result.stderr


def test_damage_anywhere_gets_a_clear_error(cli):
    content = Path(store("a.avro", LEDGER)).read_bytes()
    for at in range(0, len(content), len(content) // 40):
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]):
            Path("a.avro").write_bytes(damaged)
            result = cli("merge", "a.avro")
            assert (result.exit_code, "damaged" in result.stderr) == (2, True)


def test_a_ledger_is_not_a_state_and_a_newer_state_asks_for_an_upgrade(cli):
    assert "is not a state" in cli("merge", write("log.avro", LEDGER)).stderr
    with Path("new.avro").open("wb") as file:
        fastavro.writer(file, "long", [1], metadata={"ssm.format": "2"})
    assert "upgrade ssm-bakeoff" in cli("merge", "new.avro").stderr


def test_format_1_still_opens_and_still_recognises_its_rows(cli, vectors):
    """The stored file holds the protocol's worked example. It must never be regenerated."""
    sides = {name: vectors[f"e5-vendor-{name.lower()}"] for name in "AB"}
    for vendor in merged(cli, STORED)["groups"][0]["vendors"]:
        for key in ("U", "U_env", "W", "RSI_pool_env"):
            assert vendor[key] == pytest.approx(sides[vendor["vendor"]]["expected"][key], abs=1e-9)
        assert vendor["overlays"]["lat_ms"] == {"n": 3, "mean": 200, "median": 200, "p95": 290}
    again = [{"vendor": "B", "svc": "chat", "req_id": "r2", "item_id": "1", "seed": "42", "RSI": 0}]
    assert "shares decisions" in cli("merge", STORED, store("again.avro", again)).stderr


def test_a_folder_stands_for_every_state_in_it(cli):
    names = ["a/state.avro", "eu/b/state.avro", "c.avro", "a/windows/in-the-total.avro"]
    for at, name in enumerate(names):
        Path("shards", name).parent.mkdir(parents=True, exist_ok=True)
        store(f"shards/{name}", [{"vendor": "A", "req_id": str(at), "RSI": 0.5}])
    assert merged(cli, "shards")["rows"]["read"] == 3


def test_services_are_not_merged_with_vendors(cli):
    cli("run", write("a.csv", [{"svc": "chat", "RSI": 0.5}]), "--out=a")
    assert "compares the values of svc" in cli("merge", "a", store("b.avro", LEDGER)).stderr
