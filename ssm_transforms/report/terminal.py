"""The report for a terminal. The verdict is last, where the eye rests after a run."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType
from rich.table import Table
from rich.text import Text

from . import outline, tables
from .text import printable

MAX_MANIFESTS = 4
MAX_VENDORS = 40
MAX_OTHER_ROWS = 10
MAX_COLUMN_WIDTH = 28  # longer names may fold, where room is short


def render_terminal(report: outline.Report) -> RenderableType:
    return _Fitted(report)


@dataclass(frozen=True)
class _Fitted:
    report: outline.Report

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        return _blocks(self.report, options.max_width)


def _blocks(report: outline.Report, width: int) -> Iterator[RenderableType]:
    parts = outline.parts(report)
    for part in parts[:MAX_MANIFESTS]:
        yield _line(outline.scope(report, part), "dim")
        yield Text()
        for table in tables.digest(report, part, MAX_VENDORS, MAX_OTHER_ROWS):
            yield from _table(table, width)
        if len(parts) > 1:
            yield from map(_line, outline.remarks(part))
            yield _line(part.whole["verdict"], "bold")
            yield Text()
    if len(parts) > MAX_MANIFESTS:
        yield _line(f"{len(parts) - MAX_MANIFESTS:,} more manifests in report.json.", "dim")
    yield _line(outline.row_counts(report))
    for note in report["notes"]:
        yield _line(f"Note: {note}", "yellow")
    if len(parts) == 1:
        yield from map(_line, outline.remarks(parts[0]))
    won = len(parts) == 1 and parts[0].whole["winner"]
    yield Text()
    yield _line(outline.headline(report), "bold green" if won else "bold")


def _line(words: str, style: str = "") -> Text:
    # Text, never str: rich would read a vendor named "[red]" as markup.
    return Text(printable(words), style)


def _table(table: tables.Table, width: int) -> Iterator[RenderableType]:
    yield Text(table.title, "bold")
    headings, widths = _headings(table)
    for picked in _column_sets(table, widths, width):
        grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for at in picked:
            # Only names give way: a figure that is cut or folded reads as another figure.
            if table.columns[at].is_name:
                grid.add_column(Text(headings[at]), overflow="fold")
            else:
                grid.add_column(
                    Text(headings[at]), justify="right", width=widths[at], overflow="fold"
                )
        for row in table.rows:
            grid.add_row(*(Text(row[at]) for at in picked))
        yield grid
        if table.more:
            yield Text(table.more, "dim")
        yield Text()


def _headings(table: tables.Table) -> tuple[list[str], list[int]]:
    """Each column's heading and width. A metric is named above the first of its columns."""
    headings, widths = [], []
    for metric, run in table.runs():
        for at in run:
            column = table.columns[at]
            lines = [metric] * bool(metric and at == run[0]) + [column.heading]
            longest = max(map(cell_len, [*lines, *(row[at] for row in table.rows)]))
            headings.append("\n".join(lines))
            widths.append(min(longest, MAX_COLUMN_WIDTH))
    return headings, widths


def _column_sets(table: tables.Table, widths: list[int], width: int) -> list[list[int]]:
    """A table that is too wide continues below, with its first name repeated."""
    name = next(at for at, column in enumerate(table.columns) if column.is_name)
    sets = [list(range(name + 1))]
    for _, run in table.runs()[name + 1 :]:
        if sum(widths[at] + 2 for at in (*sets[-1], *run)) - 2 > width and sets[-1][-1] != name:
            sets.append([name])
        sets[-1] += run
    return sets
