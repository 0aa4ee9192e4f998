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
MAX_FIGURE_WIDTH = 24
MIN_NAME_WIDTH = 14  # what figures must leave of 80 columns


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
    widths = _figure_widths(table)
    for picked in _column_sets(widths):
        grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for index in picked:
            heading, width = Text(table.columns[index].heading), widths[index]
            # Only names give way: a figure that is cut or folded reads as another figure.
            grid.add_column(
                heading, justify="right" if width else "left", width=width or None, overflow="fold"
            )
        for row in table.rows:
            grid.add_row(*(Text(row[index]) for index in picked))
        yield grid
        if table.more:
            yield Text(table.more, "dim")
        yield Text()


def _figure_widths(table: tables.Table) -> list[int]:
    """The width of each column of figures, and 0 for names. Headings wrap in a crowded table."""

    def widths(wrap: bool) -> list[int]:
        found = []
        for index, column in enumerate(table.columns):
            heading = column.heading.split() if wrap else [column.heading]
            cells = [*heading, *(row[index] for row in table.rows)]
            found.append(0 if column.is_name else min(max(map(len, cells)), MAX_FIGURE_WIDTH))
        return found

    return widths(wrap=len(_column_sets(widths(wrap=False))) > 1)


def _column_sets(widths: list[int]) -> list[list[int]]:
    """A table that is too wide continues below, with its first column repeated."""
    sets = [[0]]
    for index in range(1, len(widths)):
        if sum(widths[i] + 2 for i in (*sets[-1], index)) > 80 - MIN_NAME_WIDTH:
            sets.append([0])
        sets[-1].append(index)
    return sets
