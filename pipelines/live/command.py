"""The command `live`."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ssm_transforms.core.settings import Rules
from ssm_transforms.core.windows import parse_duration
from ssm_transforms.errors import BakeoffError

from .. import console, options
from ..runners import DIRECT

if TYPE_CHECKING:
    from ssm_transforms.ledger.layout import Reading

_MIN_IDLE_S = 10
_CLUSTER_READERS = 4


@click.command(cls=options.BeamCommand)
@click.argument("sources", metavar="[NAME=]SOURCE...", nargs=-1, required=True)
@click.option("--out", metavar="DIR", required=True, help="Results, and what a restart needs.")
@options.reading_options(window="1m")
@click.option(
    "--max-delay",
    metavar="TIME",
    default="1m",
    show_default=True,
    help="How far out of order rows may be, and how far apart a request's answers.",
)
@click.option(
    "--idle-timeout",
    metavar="TIME",
    help="How long a silent file or partition holds windows open.  "
    "[default: --max-delay, and at least 10s]",
)
@click.option("--drain", is_flag=True, help="Stop at the end of the input, and close every window.")
@click.option("--serve", metavar="[HOST:]PORT", help="Serve the report, /metrics and /healthz.")
@click.option("--kafka-config", metavar="FILE", help="librdkafka properties, for SASL and TLS.")
@click.option("--avro-schema", metavar="FILE", help="Of Kafka values.  [default: the ledger's]")
@click.option(
    "--readers",
    metavar="N",
    type=click.IntRange(1, 256),
    help="How many readers share a topic's partitions.  [default: 1, or 4 on a cluster]",
)
@options.rules_options(always_sequential=True)
@click.option("--sequential", is_flag=True, hidden=True, expose_value=False)
@options.require_winner_option
@options.json_option
@options.runner_option
def live(
    sources: Sequence[str],
    out: str,
    reading: "Reading",
    max_delay: str,
    idle_timeout: str | None,
    drain: bool,
    serve: str | None,
    kafka_config: str | None,
    avro_schema: str | None,
    readers: int | None,
    rules: Rules,
    require_winner: str | None,
    as_json: bool,
    runner: str,
    beam_args: Sequence[str],
) -> None:
    """Pool a growing folder or a Kafka topic, with a verdict that is valid at any moment.

    A SOURCE is a folder, file or glob, or kafka://HOST:PORT/TOPIC. After a stop or a crash, the
    same command carries on.
    """
    from .stopping import stop_on_signals

    with stop_on_signals() as stop:
        from ssm_transforms.beam.streaming_slices import Timing

        from . import preflight
        from .claim import claimed
        from .job import Job
        from .launch import launch
        from .runners import open_runner

        if reading.settings.window_s is None:
            remedy = "give --window a size: report.json holds the total of them all"
            raise BakeoffError("`live` needs windows that end", remedy)
        timing = Timing(reading.settings.window_s, parse_duration(max_delay))
        idle_s = parse_duration(idle_timeout) if idle_timeout else max(timing.delay_s, _MIN_IDLE_S)
        job = Job(
            sources=preflight.sources(sources, out, runner),
            store=preflight.store(out),
            reading=reading,
            rules=rules,
            timing=timing,
            idle_s=max(idle_s, 1),
            launched=time.time(),
            runner=runner,
            drain=drain,
            readers=readers or (_CLUSTER_READERS if runner != DIRECT else 1),
            kafka_config=kafka_config and preflight.absolute(kafka_config),
            avro_schema=avro_schema and preflight.avro_schema(avro_schema),
        )
        if not job.from_kafka and (readers not in (None, 1) or kafka_config or avro_schema):
            raise BakeoffError("--readers, --kafka-config and --avro-schema are for a Kafka source")
        with open_runner(job, beam_args) as start, claimed(job, readers) as job:
            report = launch(job, start, serve, stop)
    if report is None:
        return
    console.show(report, as_json)
    # Lost rows withhold the winner, but they are no reason for a supervisor to restart the job.
    console.conclude(
        {**report, "quality": {"too_many_lost": False}}, require_winner, rules.no_worse is not None
    )
