"""report.md: the verdict and main tables, short enough for a pull-request comment."""

import re
from collections.abc import Iterable, Iterator

from . import outline, tables
from .text import printable

MAX_MANIFESTS = 10
MAX_VENDORS = 100
MAX_OTHER_ROWS = 40

# Inline syntax, the start of a block, and the punctuation that makes an address a link.
_SYNTAX = re.compile(
    r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )|:(?=\S\D)|(?<=www)\.",
    re.IGNORECASE,
)
# A backslash does not stop GitHub from notifying @someone; a zero-width space does.
_MENTION = re.compile(r"(?<!\w)@")


def render_markdown(report: outline.Report) -> str:
    return "\n\n".join(_blocks(report)) + "\n"


def _blocks(report: outline.Report) -> Iterator[str]:
    parts = outline.parts(report)
    several = len(parts) > 1
    yield "# Vendor bake-off"
    yield f"**{_escape(outline.headline(report))}**"
    for part in parts[:MAX_MANIFESTS]:
        if several:
            yield f"## Manifest {_escape(outline.short_hash(part.whole))}"
            yield f"**{_escape(part.whole['verdict'])}**"
        yield from map(_escape, outline.remarks(part))
        yield _escape(outline.scope(report, part))
        for table in tables.digest(report, part, MAX_VENDORS, MAX_OTHER_ROWS):
            yield f"{'###' if several else '##'} {_escape(table.title)}"
            yield from _table(table)
    if len(parts) > MAX_MANIFESTS:
        yield f"{len(parts) - MAX_MANIFESTS:,} more manifests in report.json."
    yield "## Data quality"
    yield outline.row_counts(report)
    if report["notes"]:
        yield "\n".join(f"- {_escape(note)}" for note in report["notes"])
    if rejects := tables.rejects(report, MAX_OTHER_ROWS):
        yield from _table(rejects)
    if parts and report["options"]["scored"]:
        yield (
            "The pooled score is an average that gives very good and very bad answers more say "
            "than the plain mean does. report.html has the charts and explains the other terms."
        )


def _table(table: tables.Table) -> Iterator[str]:
    lines = [
        _row(_escape(f"{column.metric} {column.heading}") for column in table.columns),
        _row(":--" if column.is_name else "--:" for column in table.columns),
    ]
    for row in table.rows:
        cells = zip(table.columns, row, strict=True)
        lines.append(_row(_escape(cell) if column.is_name else cell for column, cell in cells))
    yield "\n".join(lines)
    if table.more:
        yield table.more


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escape(words: str) -> str:
    return _MENTION.sub("@&#8203;", _SYNTAX.sub(r"\\\g<0>", printable(words).strip()))
