"""Each rendering, read back as its reader would see it."""

import csv
import io
import json
from html.parser import HTMLParser

from markdown_it import MarkdownIt
from rich.console import Console

from ssm_transforms.report.html import render_html, render_notebook
from ssm_transforms.report.markdown import render_markdown
from ssm_transforms.report.spreadsheet import render_csv
from ssm_transforms.report.terminal import render_terminal


class Document(HTMLParser):
    """The words, tags, table rows and charts of some HTML."""

    def __init__(self, source):
        super().__init__()
        self.words, self.tags, self.rows, self.charts = "", set(), [], {}
        self._tag = self._chart = None
        self.feed(source)
        self.words = " ".join(self.words.split())

    def handle_starttag(self, tag, attrs):
        self._tag, self._chart = tag, dict(attrs).get("data-chart", self._chart)
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])

    def handle_endtag(self, tag):
        self._tag = None

    def handle_data(self, data):
        if self._tag == "script":
            self.charts.setdefault(self._chart, json.loads(data))
        elif self._tag != "style":
            self.words += data
        if self._tag in ("td", "th"):
            self.rows[-1].append(data)


def page(report, command=None):
    """Without the two scripts that end it."""
    return Document(render_html(report, command).partition("</main>")[0])


def notebook(report):
    return Document(render_notebook(report))


def markdown(report):
    return Document(MarkdownIt().enable(["table", "strikethrough"]).render(render_markdown(report)))


def terminal(report, width=120):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    console.print(render_terminal(report))
    return console.file.getvalue()


def spreadsheet(report):
    return list(csv.DictReader(io.StringIO(render_csv(report).encode().decode("utf-8-sig"))))
