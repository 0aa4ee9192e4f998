"""Rewrites a Parquet ledger from make_ledger.py in another shape: make_shape SHAPE SOURCE OUT."""

import math
import sys
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

ROW = pl.int_range(pl.len())


def regrouped(frame: pl.DataFrame, block: int, size: int) -> tuple[pl.DataFrame, pl.Expr]:
    """Requests of `size` rows, and each row's position in its request."""
    request = ROW // size
    ids = pl.format("{}-{}", pl.lit(block), pl.col("req_id").gather(request * size))
    frame = frame.with_columns(
        req_id=ids + request.cast(pl.String), svc=pl.col("svc").gather(request)
    )
    return frame, ROW % size


def reshaped(shape: str, frame: pl.DataFrame, block: int) -> pl.DataFrame:
    match shape:
        case "vendors":
            frame, at = regrouped(frame, block, 30)
            frame = frame.with_columns(vendor=pl.format("vendor-{}", at))
        case "items":
            frame, at = regrouped(frame, block, 80)
            frame = frame.with_columns(
                vendor=pl.format("vendor-{}", at % 4), item_id=(at // 4).cast(pl.String)
            )
        case "skew":
            hot = pl.when(ROW % 10 == 0)
            frame = frame.with_columns(
                req_id=hot.then(pl.lit("hot")).otherwise("req_id"),
                svc=hot.then(pl.lit("chat")).otherwise("svc"),
                item_id=hot.then(pl.format("{}-{}", pl.lit(block), ROW)).otherwise("item_id"),
            )
        case "duplicates":
            frame = pl.concat([frame.head(len(frame) // 2)] * 2)
        case "bad":
            frame = frame.with_columns(RSI=pl.when(ROW % 100 == 0).then(87.0).otherwise("RSI"))
        case "u_scale":
            env = (pl.col("g") * pl.col("RSI").arctanh()).tanh()
            band = env.cut([-0.9, -0.6, 0.6, 0.9], labels=["A--", "A-", "A0", "A+", "A++"])
            frame = frame.with_columns(
                RSI_env=env.round(6), band=band.cast(pl.String), manifest=pl.lit("u_scale")
            )
    return frame.sample(fraction=1, shuffle=True, seed=block)


def main() -> None:
    shape, source, out = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    paths = sorted(source.iterdir())
    if shape == "one-file":
        with pq.ParquetWriter(out / "all.parquet", pq.read_schema(paths[0])) as writer:
            for path in paths:
                writer.write_table(pq.read_table(path))
        return
    for block, path in enumerate(paths):
        frame = reshaped(shape, pl.read_parquet(path), block)
        files = 5000 // len(paths) if shape == "small-files" else 1
        for at, part in enumerate(frame.iter_slices(math.ceil(len(frame) / files))):
            part.write_parquet(out / f"{block}-{at}.parquet")


if __name__ == "__main__":
    main()
