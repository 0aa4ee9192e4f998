"""The `sh` and `python` blocks of these pages run, in order, in a copy of the examples."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["batch", "protocol", "merging", "python"])
def test_the_commands_run(cli, page):
    shutil.copytree(ROOT / "examples", "examples")
    text = (ROOT / "docs" / f"{page}.md").read_text()
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", text, re.M | re.S)
    assert blocks
    for language, block in blocks:
        if language == "python":
            exec(block, {})
            continue
        for line in filter(None, block.replace("\\\n", "").splitlines()):
            program, *args = shlex.split(line)
            if program == "ssm-bakeoff":
                assert cli(*args).exit_code == 0, line
            else:
                subprocess.run(re.sub("^python", sys.executable, line), shell=True, check=True)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_shows_real_output(cli):
    shown = re.search(r"^```text\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)[1]
    printed = " ".join(cli("run", ROOT / "examples/shadow_traffic.csv").stdout.split())
    assert all(" ".join(block.split()) in printed for block in shown.split("\n\n"))
