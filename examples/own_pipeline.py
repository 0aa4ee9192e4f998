"""The transforms inside a pipeline of your own, on the synthetic example."""

import csv
from pathlib import Path

import apache_beam as beam

from ssm_transforms.beam import BakeOff, FuseFn

with Path(__file__).with_name("shadow_traffic.csv").open(newline="") as file:
    ROWS = list(csv.DictReader(file))

with beam.Pipeline("FnApiRunner") as pipeline:
    rows = pipeline | "Read" >> beam.Create(ROWS)

    # Just the pools: (key, (a, w)) -> (key, tanh(U / W)).
    _ = (
        rows
        | "Scored" >> beam.Filter(lambda row: row["RSI"])
        | "ByVendor" >> beam.Map(lambda row: (row["vendor"], (float(row["RSI"]), 1.0)))
        | "Fuse" >> beam.CombinePerKey(FuseFn())
        | "PrintPools" >> beam.MapTuple(lambda vendor, pool: print(f"{vendor}: {pool:.4f}"))
    )

    # The whole bake-off: validation, deduplication, pairing and the verdict.
    results = rows | "BakeOff" >> BakeOff()
    _ = results.report | "PrintVerdict" >> beam.Map(lambda r: print(r["groups"][0]["verdict"]))
