import math

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.metrics import MetricsFilter
from apache_beam.testing.util import assert_that, equal_to

from ssm_transforms.beam import BakeOff, FuseFn
from tests.ledgers import report_of, scored, traffic


def test_fuse_fn_gives_fsums_bits_for_any_shards():
    rng = np.random.default_rng(0)
    a, w = rng.uniform(-0.99, 0.99, 3000), 10 ** rng.uniform(-9, 9, 3000)
    expected = math.tanh(
        math.fsum(x * math.atanh(y) for x, y in zip(w, a, strict=True)) / math.fsum(w)
    )
    fn, shards = FuseFn(), []
    for rows in np.split(rng.permutation(3000), [0, 1, 700]):
        state = fn.create_accumulator()
        for at in rows:
            state = fn.add_input(state, (a[at], w[at]))
        coder = fn.get_accumulator_coder()
        shards.append(coder.decode(coder.encode(state)))
    assert fn.extract_output(fn.merge_accumulators(shards)) == expected
    with beam.Pipeline("FnApiRunner") as pipeline:
        pairs = pipeline | beam.Create(
            [("A", (a[1:], w[1:])), ("A", (a[0], w[0])), ("B", (0.5, 0))]
        )
        assert_that(pairs | beam.CombinePerKey(FuseFn()), equal_to([("A", expected), ("B", 0.0)]))


def test_bake_off_takes_dicts_and_tables_and_counts_rows():
    ledger = [*traffic(100), {"vendor": "A", "RSI": 87}]
    expected = report_of(ledger, by="svc")
    pipeline = beam.Pipeline("FnApiRunner")
    elements = [pa.Table.from_pylist(ledger[:200]), *ledger[200:]]
    results = pipeline | beam.Create(elements) | BakeOff(by="svc")
    assert_that(results.report, equal_to([expected]))
    assert_that(results.rejects | beam.Map(lambda r: r["value"]), equal_to(["87"]), label="Rejects")
    counters = pipeline.run().metrics().query(MetricsFilter().with_namespace("ssm_bakeoff"))
    totals = dict.fromkeys(expected["rows"], 0)
    for counter in counters["counters"]:
        totals[counter.key.metric.name.removeprefix("rows_")] += counter.result
    assert totals == expected["rows"]
    assert totals["read"] == len(ledger)


def test_bake_off_reports_each_of_the_callers_windows():
    with beam.Pipeline("FnApiRunner") as pipeline:
        results = (
            pipeline
            | beam.Create(list(zip([0, 59, 60], scored(A=[0.1, 0.2, 0.3]), strict=True)))
            | beam.MapTuple(lambda second, row: beam.window.TimestampedValue(row, second))
            | beam.WindowInto(beam.window.FixedWindows(60))
            | BakeOff()
        )
        assert_that(results.report | beam.Map(lambda r: r["rows"]["pooled"]), equal_to([2, 1]))
