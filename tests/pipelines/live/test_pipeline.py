"""What the pipeline tells its runner."""

import time
from collections import Counter

import apache_beam as beam
from apache_beam.metrics import MetricsFilter
from apache_beam.options.pipeline_options import PipelineOptions

from ssm_pipelines.live.local_runner import LocalStreamRunner
from ssm_pipelines.live.pipeline import add_live
from tests.pipelines.live.rows import append, job_for, row


def test_beams_counters_account_for_every_row(tmp_path):
    late = [row(19), row(5)]  # more than 10 s behind
    append(tmp_path / "a.jsonl", row(30), *late, row(30), "{broken", row(70), row(71), row(72))
    runner = LocalStreamRunner()
    pipeline = beam.Pipeline(runner, PipelineOptions(["--streaming"]))
    add_live(pipeline, job_for(tmp_path / "a.jsonl", tmp_path / "out", drain=True), 0.001)
    deadline = time.monotonic() + 60
    with runner.started(pipeline) as running:
        while running():
            assert time.monotonic() < deadline
            time.sleep(0.005)

    found = runner.result.metrics().query(MetricsFilter().with_namespace("ssm_bakeoff"))
    totals = Counter()
    for counter in found["counters"]:
        totals[counter.key.metric.name] += counter.committed
    assert totals == Counter(
        rows_read=8, rows_pooled=4, rows_duplicates=1, rows_rejected=1, rows_late=2
    )
