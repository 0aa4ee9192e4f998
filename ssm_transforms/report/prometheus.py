"""A report as Prometheus metrics. The client library escapes names in labels."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

_GROUP = ("manifest", "by")
_VENDOR = (*_GROUP, "vendor")
_GAUGES = {
    "RSI_pool": ("rsi_pool", "The vendor's pooled score."),
    "RSI_pool_env": ("rsi_pool_env", "The vendor's pooled score, each row gated first."),
    "W": ("weight", "The sum of the vendor's weights."),
    "rank": ("rank", "The vendor's place, from 1."),
}
_COUNTERS = {
    "n": ("decisions", "The vendor's pooled rows."),
    "errors": ("failed_calls", "The vendor's failed calls."),
}


def report_metrics(report: Mapping[str, Any]) -> Iterator[Metric]:
    """The metrics of a report without windows, such as the running total."""
    rows = CounterMetricFamily("ssm_rows", "Rows read, by what became of them.", labels=["outcome"])
    for outcome, count in report["rows"].items():
        if outcome != "read":  # the sum of the others
            rows.add_metric([outcome], count)
    yield rows

    vendors = [
        ([group["manifest"], _by(group), vendor["vendor"]], group, vendor)
        for group in report["groups"]
        for vendor in group["vendors"]
    ]
    for kind, fields in ((GaugeMetricFamily, _GAUGES), (CounterMetricFamily, _COUNTERS)):
        for field, (name, meaning) in fields.items():
            family = kind(f"ssm_{name}", meaning, labels=_VENDOR)
            for labels, _, vendor in vendors:
                if vendor[field] is not None:
                    family.add_metric(labels, vendor[field])
            yield family

    winner = GaugeMetricFamily("ssm_winner", "1 for the winner, if there is one.", labels=_VENDOR)
    bands = CounterMetricFamily("ssm_band_rows", "Rows in each band.", labels=[*_VENDOR, "band"])
    for labels, group, vendor in vendors:
        winner.add_metric(labels, int(group["winner"] == vendor["vendor"]))
        for band, count in (vendor["bands"] or {}).items():
            bands.add_metric([*labels, band], count)
    yield winner
    yield bands


def _by(group: Mapping[str, Any]) -> str:
    return json.dumps(group["by"], ensure_ascii=False, sort_keys=True) if group["by"] else ""
