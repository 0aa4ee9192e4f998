"""Runs promptfoo, Inspect AI and LiteLLM on `inputs/`, with their mock providers.

    python real_tools.py install TOOLS    install what the tests marked `tools` run
    python real_tools.py save TOOLS       write the logs in `saved/` again

TOOLS is a folder; name it in SSM_TOOLS for the tests. The tools run in a network namespace of
their own (Linux), because promptfoo tries to post an event even with its telemetry off.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ssm_transforms.ledger.formats.archives import ZipFile

HERE = Path(__file__).parent
# This promptfoo runs on Node.js 20. Of its optional packages, only the database driver is needed.
PROMPTFOO = ["promptfoo@0.121.20", "@libsql/linux-x64-gnu@0.5.29"]
INSPECT = "inspect-ai==0.3.299"
LITELLM = "litellm==1.115.1"
OFFLINE = ["unshare", "--map-root-user", "--net"]


def install(tools):
    with ThreadPoolExecutor() as pool:
        jobs = pool.submit(_promptfoo, tools), pool.submit(_python_with, INSPECT, tools)
    return [job.result() for job in jobs]


def run_eval_tools(tools, work):
    promptfoo, python = install(tools)
    shutil.copytree(HERE / "inputs", work, dirs_exist_ok=True)
    switches = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
    for options in (
        ["--repeat=2", "--output", "promptfoo.json", "promptfoo.jsonl"],
        ["--config=twins.yaml", "--output", "twins.json"],
    ):
        _run(
            [promptfoo, "eval", "--no-cache", "--no-share", "--no-table", *options],
            work,
            **{f"PROMPTFOO_DISABLE_{switch}": "1" for switch in switches},
            PROMPTFOO_FAILED_TEST_EXIT_CODE="0",
            NODE_OPTIONS="--require ./offline.js",
        )
    _run([python, "doubling.py"], work)


def save(tools):
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        run_eval_tools(tools, work)
        gateway = [_python_with(LITELLM, tools), "gateway.py"]
        _run(gateway, work, LITELLM_LOCAL_MODEL_COST_MAP="True")
        shutil.rmtree(HERE / "saved", ignore_errors=True)
        for log in [*work.glob("*.json*"), *work.glob("*.eval"), *work.glob("retried/[!.]*")]:
            copy = HERE / "saved" / log.relative_to(work).as_posix().replace("+", "_")
            copy.parent.mkdir(parents=True, exist_ok=True)
            if log.suffix == ".eval":
                with ZipFile(log) as old, ZipFile(copy, "w") as new:
                    for member in old.infolist():
                        new.writestr(member, _blanked(old.read(member)))
            else:
                texts = (
                    log.read_text().splitlines() if log.suffix == ".jsonl" else [log.read_text()]
                )
                copy.write_text("".join(map(_blanked, texts)))


def _promptfoo(tools):
    home = tools / "promptfoo"
    quiet = ["--omit=optional", "--ignore-scripts", "--no-audit", "--no-fund", "--silent"]
    _once(home, ["npm", "install", "--prefix", home, *quiet, *PROMPTFOO])
    return home / "node_modules/.bin/promptfoo"


def _python_with(requirement, tools):
    home = tools / requirement.replace("==", "-")
    python = home / "bin/python"
    pip = [python, "-m", "pip", "install", "--quiet", "--no-compile", requirement]
    _once(home, [sys.executable, "-m", "venv", home], pip)
    return python


def _once(home, *commands):
    if not (home / "installed").exists():
        for command in commands:
            subprocess.run(command, check=True)
        (home / "installed").touch()


def _run(command, work, **settings):
    environment = {"PATH": os.environ["PATH"], "HOME": str(work), **settings}
    subprocess.run([*OFFLINE, *command], cwd=work, env=environment, check=True, timeout=180)


def _blanked(text):
    """Without tracebacks, which hold local paths, and LiteLLM's price list."""

    def blank(pairs):
        dropped = ("traceback", "model_map_information")
        return {key: "" if key.startswith(dropped) else value for key, value in pairs}

    return json.dumps(json.loads(text, object_pairs_hook=blank)) + "\n"


if __name__ == "__main__":
    {"install": install, "save": save}[sys.argv[1]](Path(sys.argv[2]).resolve())
