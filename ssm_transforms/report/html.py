"""report.html, one file that works offline, and the fragment that a notebook shows."""

import base64
import hashlib
import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from . import figures, outline, tables, text, timeline

_ASSETS = Path(__file__).parent / "assets"


def render_html(
    report: outline.Report, command: str | None = None, refresh_s: int | None = None
) -> str:
    """The whole page. It shows `command` as the way to reproduce the result."""
    scripts, hashes = _scripts()
    page = _templates().get_template("page.html")
    return page.render(
        report=report, command=command, refresh_s=refresh_s, scripts=scripts, script_hashes=hashes
    )


def render_notebook(report: outline.Report) -> str:
    """The verdict and tables, with no scripts: notebooks store every output and distrust those."""
    return _templates().get_template("notebook.html").render(report=report)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals.update(
        figures=figures, outline=outline, tables=tables, text=text, timeline=timeline.timeline
    )
    templates.filters["json_lines"] = _json_lines
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates


def _printable(value: Any) -> Any:
    return text.printable(value) if type(value) is str else value


def _json_lines(document: Any) -> list[str]:
    return json.dumps(document, indent=2, ensure_ascii=False).split("\n")


@cache
def _scripts() -> tuple[list[Markup], str]:
    """The page's scripts, and their hashes for the policy that lets nothing else run.

    plotly.js goes in as it is. Packed, it would be half the size, but mail filters take a page
    that unpacks its own code for malware.
    """
    plotly = find_spec("plotly")
    if plotly is None or plotly.origin is None:
        raise ModuleNotFoundError("report.html needs the plotly package", name="plotly")
    files = [Path(plotly.origin).parent / "package_data" / "plotly.min.js", _ASSETS / "page.js"]
    sources = [file.read_text(encoding="utf-8") for file in files]
    digests = (hashlib.sha256(source.encode()).digest() for source in sources)
    hashes = " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
    return [Markup(source) for source in sources], hashes
