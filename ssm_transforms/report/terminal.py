"""The report for a terminal. The verdict is last, where the eye rests after a run."""

from collections.abc import Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from . import outline, tables
from .text import printable

__all__ = ["printable", "render_terminal"]

MAX_MANIFESTS = 4
MAX_VENDORS = 40
MAX_OTHER_ROWS = 10
# More figures than this beside a name do not fit 80 columns.
MAX_COLUMNS = 8


def render_terminal(report: outline.Report) -> RenderableType:
    return Group(*_blocks(report))


def _blocks(report: outline.Report) -> Iterator[RenderableType]:
    parts = outline.parts(report)
    for part in parts[:MAX_MANIFESTS]:
        yield _line(outline.scope(report, part), "dim")
        yield Text()
        for table in tables.digest(report, part, MAX_VENDORS, MAX_OTHER_ROWS):
            yield from _table(table)
        if len(parts) > 1:
            yield from map(_line, outline.advice(part.whole))
            yield _line(part.whole["verdict"], "bold")
            yield Text()
    if len(parts) > MAX_MANIFESTS:
        yield _line(f"{len(parts) - MAX_MANIFESTS:,} more manifests in report.json.", "dim")
    yield _line(outline.row_counts(report))
    for note in report["notes"]:
        yield _line(f"Note: {note}", "yellow")
    if len(parts) == 1:
        yield from map(_line, outline.advice(parts[0].whole))
    won = len(parts) == 1 and parts[0].whole["winner"]
    yield Text()
    yield _line(outline.headline(report), "bold green" if won else "bold")


def _line(words: str, style: str = "") -> Text:
    # Text, never str: rich would read a vendor named "[red]" as markup.
    return Text(printable(words), style)


def _table(table: tables.Table) -> Iterator[RenderableType]:
    yield Text(table.title, "bold")
    for start in range(1, len(table.columns), MAX_COLUMNS - 1):
        # A wide table continues below, with its first column repeated.
        picked = [0, *range(len(table.columns))[start : start + MAX_COLUMNS - 1]]
        grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for index in picked:
            column = table.columns[index]
            if column.is_name:
                grid.add_column(Text(column.heading), overflow="fold")
            else:
                # Names give way first: a figure that is cut or folded reads as another figure.
                words = [*column.heading.split(), *(row[index] for row in table.rows)]
                width = max(map(len, words))
                grid.add_column(Text(column.heading), justify="right", width=width, overflow="fold")
        for row in table.rows:
            grid.add_row(*(Text(row[index]) for index in picked))
        yield grid
    if table.more:
        yield Text(table.more, "dim")
    yield Text()
