"""`--serve`: the current report, Prometheus metrics and a health check, over HTTP."""

import contextlib
import ipaddress
import json
import socket
import threading
import time
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ssm_transforms.errors import BakeoffError
from ssm_transforms.report.html import html_bytes
from ssm_transforms.report.prometheus import report_metrics

from .watch import Watch

REFRESH_S = 5
_TEXT = "text/plain; charset=utf-8"
_HTML = "text/html; charset=utf-8"
_WAITING = (
    f'<!doctype html><meta http-equiv="refresh" content="{REFRESH_S}">'
    "<title>Vendor bake-off</title><p>No window has closed yet.</p>"
)


class _Metrics(Collector):
    def __init__(self, watch: Watch) -> None:
        self._watch = watch

    def collect(self) -> Iterator[Metric]:
        status, now = self._watch.status, time.time()
        gauges = {
            "healthy": ("1 while every reader is at work.", int(not status.trouble(now))),
            "watermark_timestamp_seconds": ("Windows up to here are closed.", status.closed_s),
            "lag_seconds": (
                "The newest row's age.",
                status.newest_ns and now - status.newest_ns / 1e9,
            ),
            "backlog": ("Unread bytes of files, or Kafka messages.", status.backlog),
            "source_rows": ("Rows read, those of open windows included.", status.rows_read),
        }
        for name, (meaning, value) in gauges.items():
            if value is not None:
                yield GaugeMetricFamily(f"ssm_{name}", meaning, value)
        if report := self._watch.report:
            yield from report_metrics(report)


class _Server(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, watch: Watch) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.watch, self.loopback = watch, _is_loopback(host)
        self.registry = CollectorRegistry()
        self.registry.register(_Metrics(watch))

    def answer(self, path: str) -> tuple[HTTPStatus, str, str | bytes]:
        report = self.watch.report
        match path:
            case "/metrics":
                return HTTPStatus.OK, CONTENT_TYPE_LATEST, generate_latest(self.registry)
            case "/healthz":
                trouble = self.watch.status.trouble(time.time())
                code = HTTPStatus.SERVICE_UNAVAILABLE if trouble else HTTPStatus.OK
                return code, _TEXT, f"{trouble or 'ok'}\n"
            case "/report.json" if report:
                return HTTPStatus.OK, "application/json", json.dumps(report)
            case "/report.json":
                return HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, "No window has closed yet.\n"
            case "/" | "/report.html":
                recent = self.watch.with_recent_windows()
                page = html_bytes(recent, refresh_s=REFRESH_S) if recent else _WAITING
                return HTTPStatus.OK, _HTML, page
        return HTTPStatus.NOT_FOUND, _TEXT, "Try /, /report.json, /metrics or /healthz.\n"

    def handle_error(self, request: Any, client_address: Any) -> None:
        with contextlib.suppress(ConnectionError):  # a browser that left mid-page is no fault
            raise


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def do_GET(self) -> None:
        # A web page could otherwise read the results, by pointing its own name at loopback.
        if self.server.loopback and not _is_loopback(_host(self.headers.get("Host", "localhost"))):
            self.send_error(HTTPStatus.MISDIRECTED_REQUEST, "Ask for localhost")
            return
        code, content_type, body = self.server.answer(self.path.partition("?")[0])
        data = body.encode() if isinstance(body, str) else body
        self.send_response(code)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _host(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@contextlib.contextmanager
def serving(address: str, watch: Watch) -> Iterator[str]:
    """Serve at `PORT` or `HOST:PORT` for a while. Gives the URL."""
    host, _, port = address.rpartition(":")
    host = host or "127.0.0.1"
    try:
        server = _Server(host.strip("[]"), int(port), watch)
    except (OSError, ValueError, OverflowError) as error:
        raise BakeoffError(
            f"cannot serve at {address}: {error}", "give --serve a free PORT, or HOST:PORT"
        ) from error
    threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
    try:
        yield f"http://{host}:{server.server_port}/"
    finally:
        server.shutdown()
        server.server_close()
