"""The little that we ask of a Flink cluster's REST API."""

import re
from typing import Any
from urllib.parse import urlsplit

import requests

from ssm_transforms.errors import BakeoffError

_TIMEOUT_S = 15
_REMEDY = "pass the JobManager's REST address, such as -- --flink_master=localhost:8081"


class FlinkRest:
    def __init__(self, master: str) -> None:
        try:
            url = urlsplit(master if "://" in master else f"http://{master}")
            port = url.port or 8081
        except ValueError:
            url = None
        # Not quoted: it might hold a password.
        if not url or not url.hostname or url.scheme != "http" or "@" in url.netloc:
            raise BakeoffError("--flink_master must be HOST:PORT or http://HOST:PORT", _REMEDY)
        self.address = f"{url.netloc.removesuffix(f':{port}')}:{port}"

    def ask(self, path: str, method: str = "GET") -> Any:
        try:
            with requests.Session() as session:
                session.trust_env = False  # Flink's own client, which submits, uses no proxy.
                response = session.request(
                    method, f"http://{self.address}/v1/{path}", timeout=_TIMEOUT_S
                )
            response.raise_for_status()
            return response.json()
        except (requests.ConnectionError, requests.Timeout):
            raise BakeoffError(f"no Flink cluster answers at {self.address}", _REMEDY) from None
        except requests.RequestException:
            raise BakeoffError(f"{self.address} does not answer as Flink does", _REMEDY) from None

    def version(self) -> str:
        """Major and minor, such as 2.0."""
        config = self.ask("config")
        found = isinstance(config, dict) and re.match(r"\d+\.\d+", str(config.get("flink-version")))
        if not found:
            raise BakeoffError(f"{self.address} does not answer as Flink does", _REMEDY)
        return found[0]

    def config(self) -> dict[str, str]:
        return {entry["key"]: entry["value"] for entry in self.ask("jobmanager/config")}

    def task_managers(self) -> list[dict[str, Any]]:
        return list(self.ask("taskmanagers")["taskmanagers"])

    def job(self, name: str) -> dict[str, Any] | None:
        return next((job for job in self.ask("jobs/overview")["jobs"] if job["name"] == name), None)
