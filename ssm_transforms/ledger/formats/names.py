"""Matching the names that a job asks for to the names in a file."""

import re
from collections.abc import Iterable
from functools import lru_cache

from ...errors import BakeoffError


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """The form in which names are compared: `Req ID` and `req-id` are both `req_id`."""
    return ".".join(re.sub(r"[\s-]+", "_", part.strip()) for part in name.casefold().split("."))


def match(wanted: Iterable[str], columns: Iterable[str]) -> dict[str, str]:
    """Each wanted name that is present, with its spelling there. An exact match wins."""
    spellings: dict[str, list[str]] = {}
    for column in columns:
        spellings.setdefault(fold(column), []).append(column)
    found = {}
    for name in wanted:
        alike = spellings.get(fold(name), [])
        alike = [column for column in alike if column == name] or alike
        if len(alike) > 1:
            raise BakeoffError(
                f"{len(alike)} columns have this name", "rename all but one", column=name
            )
        if alike:
            found[name] = alike[0]
    return found
