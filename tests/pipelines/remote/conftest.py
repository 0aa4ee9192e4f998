import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from benchmarks.make_ledger import block
from localcluster.flink import flink_cluster


@pytest.fixture(scope="session", autouse=True)
def no_metadata_lookups():
    """Keeps the clouds' libraries, here and in the workers, from asking who this machine is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_GCE_CHECK", "true")
        yield


@pytest.fixture(scope="session")
def cluster(no_metadata_lookups):
    with flink_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def on_flink(cluster):
    """The end of a command line that runs on the cluster."""
    return ["--runner", "FlinkRunner", "--", *cluster.beam_args]


@pytest.fixture(scope="session")
def ledger(tmp_path_factory):
    """100,000 rows in four files, with requests and duplicates across files, and 3 bad rows."""
    folder = tmp_path_factory.mktemp("ledger")
    rows = block(np.random.default_rng(5), 0, 25_200, 4).head(100_000)
    rows = rows.with_columns(rows["RSI"].clone().scatter([7, 30_000, 99_999], 4.0))
    for number, part in enumerate(rows.iter_slices(25_000)):
        part.write_parquet(folder / f"{number}.parquet")
    return folder


@pytest.fixture(scope="session")
def direct(ledger, tmp_path_factory):
    """The DirectRunner's outputs for that ledger."""
    out = tmp_path_factory.mktemp("direct")
    command = [sys.executable, "-m", "ssm_pipelines", "run", ledger, "--by", "svc", "--out", out]
    subprocess.run(command, check=True, capture_output=True)
    return out


@pytest.fixture
def small_log(tmp_path):
    log = tmp_path / "small.csv"
    pl.DataFrame({"vendor": ["A", "B"], "RSI": [0.5, 0.25]}).write_csv(log)
    return log
