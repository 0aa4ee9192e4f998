"""report.html, one file that works offline, and the fragment that a notebook shows."""

import base64
import hashlib
import json
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from . import figures, outline, tables, text
from .frontier import trade_offs
from .timeline import timeline

_ASSETS = Path(__file__).parent / "assets"


def html_bytes(
    report: outline.Report, command: str | None = None, refresh_s: int | None = None
) -> bytes:
    """The whole page, in UTF-8. It shows `command` as the way to reproduce the result."""
    scripts, hashes = _scripts()
    page = _templates().get_template("page.html")
    body = page.render(report=report, command=command, refresh_s=refresh_s, script_hashes=hashes)
    if 'class="chart"' not in body:
        scripts = []
    # Megabytes of script go round the template: decoding and copying them costs more than it does.
    return b"".join([body.encode(), *scripts, b"</body>\n</html>\n"])


def render_html(
    report: outline.Report, command: str | None = None, refresh_s: int | None = None
) -> str:
    return html_bytes(report, command, refresh_s).decode()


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
        optimized=False,  # each template runs once, so compiling is most of its cost
    )
    templates.globals.update(figures=figures, outline=outline, tables=tables, text=text)
    templates.globals.update(timeline=timeline, trade_offs=trade_offs)
    templates.filters["json_lines"] = _json_lines
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates


def _printable(value: Any) -> Any:
    return text.printable(value) if type(value) is str else value


def _json_lines(document: dict[str, Any]) -> list[str]:
    """Valid JSON, with a line for each key."""
    spell = partial(json.dumps, ensure_ascii=False)
    lines = ",\n".join(f"  {spell(key)}: {spell(value)}" for key, value in document.items())
    return ["{", *lines.split("\n"), "}"]


@cache
def _scripts() -> tuple[list[bytes], str]:
    """The page's scripts, and their hashes for the policy that lets nothing else run.

    plotly.js goes in as it is. Packed, it would be half the size, but mail filters take a page
    that unpacks its own code for malware.
    """
    plotly = find_spec("plotly")
    if plotly is None or plotly.origin is None:
        raise ModuleNotFoundError("report.html needs the plotly package", name="plotly")
    sources = [
        (Path(plotly.origin).parent / "package_data" / "plotly.min.js").read_bytes(),
        # As text: browsers hash a script after turning CRLF, as Git may write it, into LF.
        (_ASSETS / "page.js").read_text(encoding="utf-8").encode(),
    ]
    digests = (hashlib.sha256(source).digest() for source in sources)
    hashes = " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
    return [piece for source in sources for piece in (b"<script>", source, b"</script>\n")], hashes
