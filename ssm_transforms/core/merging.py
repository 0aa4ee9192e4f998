"""Merging states from separate runs, which may overlap or not fit together."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from ..errors import BakeoffError
from .sample import find_overlap
from .settings import Settings
from .state import Samples, State, StateMerger
from .windows import nests, window_name

_APART = "merge only states of separate rows, or run all the logs together"


class Merged(NamedTuple):
    state: State
    smallest_overlap_caught: int  # in decisions, with 95% probability; 1 if none can escape


def merge_stored(stored: Iterable[tuple[str, State, bytes]], window_s: int | None) -> Merged:
    """Merges one or more (name, state, digest) into windows of `window_s`."""
    names: list[str] = []
    samples: list[Samples] = []
    vendors_from: dict[bool, str] = {}
    holders: dict[bytes, str] = {}
    for name, state, digest in stored:
        if not nests(state.settings.window_s, window_s):
            own, asked = window_name(state.settings.window_s), window_name(window_s)
            problem = f"its windows ({own}) do not nest in --window {asked}"
            raise BakeoffError(problem, f"use --window {own}, a multiple of it, or all", name)
        state = state.roll_up(window_s)
        if not names:
            settings, merger = state.settings, StateMerger(state.settings)
        _check_options(names[0] if names else name, settings, name, state.settings)
        if state.groups:
            vendors_from.setdefault("compared_by_svc" in state.flags, name)
        if len(vendors_from) > 1:
            problem = f"compares the values of svc, but {vendors_from[False]} compares vendors"
            remedy = "run the logs again with the same --map vendor=COLUMN"
            raise BakeoffError(problem, remedy, vendors_from[True])
        parts = state.parts or frozenset([digest] if state.outcomes else [])
        if twice := parts & holders.keys():
            raise BakeoffError(f"holds the same rows as {holders[min(twice)]}", _APART, name)
        holders |= dict.fromkeys(parts, name)
        names.append(name)
        samples.append(state.samples)
        merger.add(replace(state, parts=parts))

    decisions, answers, requests = zip(*samples, strict=True)
    if overlap := find_overlap(decisions):
        first, second = (names[at] for at in overlap)
        raise BakeoffError(
            f"shares decisions with {first}, which would count twice", _APART, second
        )
    state = merger.result()
    if find_overlap(answers):
        state = replace(state, flags=state.flags | {"answers_split", "requests_split"})
    elif find_overlap(requests):
        state = replace(state, flags=state.flags | {"requests_split"})
    return Merged(state, max(sample.smallest_overlap_caught() for sample in decisions))


def _check_options(first: str, expected: Settings, name: str, settings: Settings) -> None:
    options = {
        "by": "--by",
        "overlays": "--overlay",
        "ungated": "--ungated",
        "scored": "--no-scores",
    }
    for field, option in options.items():
        if getattr(settings, field) != getattr(expected, field):
            problem = f"was made with another {option} than {first}"
            if field in ("by", "overlays"):
                ours, theirs = (
                    ", ".join(getattr(s, field)) or "none" for s in (settings, expected)
                )
                problem += f" ({ours}, against {theirs})"
            raise BakeoffError(problem, "run its logs again with the same options", name)
