"""A `kafka://` URL and a properties file, as client settings."""

import re
from typing import NamedTuple

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.formats.storage import open_bytes, reading

_SECRET = re.compile(r"password|secret|jaas|\.pem$|token|bearer\.config|passphrase")
_MAX_BYTES = 1 << 20


def is_kafka(source: str) -> bool:
    return source.lower().startswith("kafka://")


class Topic(NamedTuple):
    servers: str
    name: str

    @staticmethod
    def parse(url: str) -> "Topic":
        # The URL is not repeated: it may hold a password.
        if "@" in url:
            raise BakeoffError(
                "a Kafka URL takes no credentials", "put them in --kafka-config FILE"
            )
        if not (match := re.fullmatch(r"(?i:kafka)://([\w.:,\[\]-]+)/([\w.-]+)/?", url)):
            raise BakeoffError("the Kafka URL is not kafka://HOST:PORT/TOPIC")
        return Topic(match[1], match[2])

    def __str__(self) -> str:
        return f"kafka://{self.servers}/{self.name}"


def read_properties(path: str | None) -> dict[str, str]:
    if path is None:
        return {}
    with reading(path), open_bytes(path) as stream:
        text = stream.read(_MAX_BYTES).decode("utf-8-sig", "replace")
    properties = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and not line.startswith(("#", "!")):
            if not (match := re.fullmatch(r"([\w.-]+)\s*=\s*(.*)", line)):
                remedy = "write librdkafka settings, one KEY=VALUE a line"
                raise BakeoffError("is not a setting", remedy, path, number)
            properties[match[1]] = match[2]
    return properties


def without_secrets(text: str, properties: dict[str, str]) -> str:
    for key, value in properties.items():
        if value and _SECRET.search(key):
            text = text.replace(value, "***")
    return text
