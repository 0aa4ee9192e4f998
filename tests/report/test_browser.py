"""report.html in headless Chromium."""

import os
import shutil

import pytest

from ssm_transforms.report.html import html_bytes
from tests.report import scenarios

pytestmark = pytest.mark.browser

MARKS = ".scatterlayer .point, .barlayer .point, .heatmaplayer image"
CORE = ["ranking", "margins", "matrix", "bands"]
PRICED = [*CORE, "cost_unit", "lat_ms"]
TWO = [chart for chart in PRICED if chart != "matrix"]
CHARTS = {
    "example": [*PRICED, "timeline"],
    "two vendors": TWO,
    "forty vendors": PRICED,
    "thousand windows": [*TWO, "timeline"],
    "no scores": ["spread", "spread", "spread", "timeline"],
    "manifests": [*PRICED, "timeline"] * 2,
    "one vendor": ["bands"],
    "no request ids": CORE,
    "no groups": [],
    "hostile": [*PRICED, "timeline"],
}


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = os.environ.get("SSM_CHROMIUM") or shutil.which("chromium")
    assert path, "install Chromium, or set SSM_CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report's page, and fails the test on any error, dialog or further request."""
    page, file, trouble = browser.new_page(), tmp_path / "report.html", []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error.message))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url == file.as_uri() or trouble.append(sent.url))

    def open_report(report, width=1000):
        file.write_bytes(html_bytes(report))
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(file.as_uri())
        return page

    yield open_report
    page.close()
    assert trouble == []


def drawn(page):
    """The charts that show at least one mark."""
    return page.eval_on_selector_all(
        ".chart",
        "(charts, marks) => charts.filter(c => c.querySelector(marks)).map(c => c.dataset.chart)",
        MARKS,
    )


@pytest.mark.parametrize("name", CHARTS)
def test_the_charts_are_drawn_and_fit_a_phone(show, name):
    page = show(scenarios.report(name), width=360)
    assert drawn(page) == CHARTS[name]
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_real_logs_are_drawn(show, real_data):
    page = show(scenarios.wildbench(real_data))
    assert drawn(page) == CORE
    assert page.inner_text(".headline strong") == "Qwen1.5-72B-Chat-greedy wins:"
    assert drawn(show(scenarios.llmperf(real_data))) == ["spread"]


def test_a_slice_is_drawn_when_opened(show):
    page = show(scenarios.report("example"))
    page.click("summary:text('svc=search')")
    page.wait_for_selector("[data-chart=slice-timeline] .point")
    assert drawn(page).count("slice-timeline") == 1


def test_hostile_names_stay_text_in_labels_and_hovers(show):
    page = show(scenarios.report("hostile"))
    for labels in ("[data-chart=ranking] .ytick", "[data-chart=timeline] .legendtext"):
        names = {label.partition(". ")[2] for label in page.locator(labels).all_text_contents()}
        assert names > set(scenarios.HOSTILE)
    hovers = []
    for point in range(11):
        page.evaluate(
            "pointNumber => Plotly.Fx.hover("
            "document.querySelector('[data-chart=ranking]'), [{curveNumber: 0, pointNumber}])",
            point,
        )
        page.wait_for_timeout(80)  # Plotly draws a hover at most every 50 ms
        hovers.append(page.locator(".hovertext .line").first.text_content())
    assert set(hovers) > set(scenarios.HOSTILE)
    assert page.locator("main a").count() == 0


def test_printing_fits_the_charts_to_the_paper_and_unrolls_the_tables(show):
    page = show(scenarios.report("forty vendors"), width=1400)
    widest = "Math.max(...[...document.querySelectorAll('.main-svg')].map(svg => svg.clientWidth))"
    page.evaluate(f"addEventListener('beforeprint', () => {{ window.printed = {widest} }})")
    assert page.pdf(format="A4").startswith(b"%PDF")
    assert page.evaluate("window.printed") <= 688 < page.evaluate(widest)  # A4, less the margins
    page.emulate_media(media="print")
    assert page.eval_on_selector(".long", "box => box.scrollHeight === box.clientHeight")
