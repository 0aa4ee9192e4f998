"""Choosing among the scores that an eval tool gives each answer."""

from collections.abc import Iterable
from itertools import islice

from ...errors import BakeoffError
from .names import fold

_ROWS_SEEN = 32
_NAMES_SHOWN = 20


def choose(scorer: str | None, rows: Iterable[Iterable[str]]) -> str | None:
    """The name of the score to read, given each row's names. None if no row has a score."""
    seen: dict[str, None] = {}
    scored = filter(None, rows)
    for names in scored if scorer else islice(scored, _ROWS_SEEN):
        alike = [name for name in names if scorer and fold(name) == fold(scorer)]
        if alike:
            return scorer if scorer in alike else alike[0]
        seen |= dict.fromkeys(islice(names, max(_NAMES_SHOWN - len(seen), 0)))
    if not seen or (len(seen) == 1 and not scorer):
        return next(iter(seen), None)
    problem = f"has no score named {scorer!r}" if scorer else "has several scores"
    raise BakeoffError(problem, f"pass --scorer with one of {', '.join(map(repr, seen))}")
