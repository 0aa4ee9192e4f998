import os
from pathlib import Path

import pytest

from tests.ledger.formats.eval_logs.real_tools import run_eval_tools


@pytest.fixture(scope="session")
def saved():
    return Path(__file__).parent / "saved"


@pytest.fixture(scope="session", params=["saved", pytest.param("fresh", marks=pytest.mark.tools)])
def logs(request, saved, tmp_path_factory):
    """What the real tools make of `inputs/`: as saved earlier, and run now."""
    if request.param == "saved":
        return saved
    tools = Path(os.environ.get("SSM_TOOLS") or tmp_path_factory.mktemp("tools")).resolve()
    work = tmp_path_factory.mktemp("fresh")
    run_eval_tools(tools, work)
    return work
