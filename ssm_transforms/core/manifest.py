"""The manifest: the knobs that are frozen before a bake-off, and their hash."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import ssm_schemas

from ..errors import BakeoffError
from .limits import LARGEST_NUMBER

DEFAULTS: dict[str, Any] = {
    "eps_a": 1e-6,
    "eps_w": 1e-12,
    "weights": {"policy": "uniform", "gamma": 1.0},
    "combine_policy": "M2",
    "division_policy": "strict",
    "lens": {"Unit": 1.0, "c": 1.0},
    "gate": {"mode": "mul", "rho": 0.2, "g_min": 0.0},
    "bands": {"A++": 0.9, "A+": 0.6, "A0": -0.6, "A-": -0.9, "A--": -1.0},
}


def canonical_json(document: Mapping[str, Any]) -> str:
    return json.dumps(
        document, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False
    )


def knobs_hash(document: Mapping[str, Any]) -> str:
    """SHA-256 of the manifest as written: no defaults filled in, and 1.0 is not 1."""
    return hashlib.sha256(canonical_json(document).encode()).hexdigest()


def bare_hash(text: str) -> str:
    """A manifest hash as a log spells it, without `sha256:`."""
    return text.strip().lower().removeprefix("sha256:")


def parse_scale(scale: str | Sequence[float]) -> tuple[float, float]:
    """From `LOW:HIGH` or (LOW, HIGH)."""
    remedy = "give LOW:HIGH, such as 1:10"
    try:
        low, high = map(float, scale.split(":") if isinstance(scale, str) else scale)
    except (TypeError, ValueError):
        raise BakeoffError(f"{scale!r} is not a scale", remedy) from None
    if not -LARGEST_NUMBER < low < high < LARGEST_NUMBER:
        raise BakeoffError("a scale's LOW must be below its HIGH, and both finite", remedy)
    return low, high


@dataclass(frozen=True)
class Manifest:
    """A manifest as written. Knobs that it leaves out have their defaults."""

    document: Mapping[str, Any] = field(hash=False)

    @classmethod
    def checked(cls, document: Any, file: str | None = None) -> "Manifest":
        """The manifest, or a BakeoffError that names the knob at fault."""
        from jsonschema import Draft202012Validator
        from jsonschema.exceptions import best_match

        remedy = "`ssm-bakeoff manifest init` prints a valid manifest"
        schema = ssm_schemas.load("manifest.schema.json")
        if error := best_match(Draft202012Validator(schema).iter_errors(document)):
            knob = ".".join(map(str, error.path)) or "the manifest"
            raise BakeoffError(f"{knob}: {error.message}", remedy, file)
        try:
            knobs_hash(document)
        except ValueError:
            problem = "the manifest holds NaN, infinity or text that is not Unicode"
            raise BakeoffError(problem, remedy, file) from None
        manifest = cls(document)
        if any(upper <= lower for upper, lower in pairwise(manifest.band_edges)):
            raise BakeoffError("bands: the edges must fall from A++ to A-", remedy, file)
        if manifest.scale and manifest.scale[0] >= manifest.scale[1]:
            raise BakeoffError("scale: LOW must be below HIGH", "write it as [LOW, HIGH]", file)
        return manifest

    @cached_property
    def hash(self) -> str:
        return knobs_hash(self.document)

    @cached_property
    def text(self) -> str:
        return canonical_json(self.document)

    @cached_property
    def eps_a(self) -> float:
        return float(self.document.get("eps_a", DEFAULTS["eps_a"]))

    @cached_property
    def eps_w(self) -> float:
        return float(self.document.get("eps_w", DEFAULTS["eps_w"]))

    @cached_property
    def gate_mode(self) -> str:
        return str(self._section("gate")["mode"])

    @cached_property
    def band_edges(self) -> tuple[float, float, float, float]:
        bands = self._section("bands")
        return bands["A++"], bands["A+"], bands["A0"], bands["A-"]

    @property
    def traffic(self) -> str | None:
        return self.document.get("traffic")

    @property
    def scale(self) -> tuple[float, float] | None:
        scale = self.document.get("scale")
        return (float(scale[0]), float(scale[1])) if scale else None

    def with_scale(self, scale: tuple[float, float] | None) -> "Manifest":
        """This manifest with a declared scale, which changes its hash."""
        if scale is None or scale == self.scale:
            return self
        if self.scale:
            raise BakeoffError(
                f"the manifest declares the scale {self.scale[0]:g}:{self.scale[1]:g}, "
                f"not {scale[0]:g}:{scale[1]:g}",
                "drop --scale, or mend the manifest",
            )
        # Whole ends are written as integers, so that 1:10 and 1.0:10.0 hash alike.
        ends = [int(end) if end == int(end) else end for end in scale]
        return Manifest({**self.document, "scale": ends})

    def _section(self, name: str) -> dict[str, Any]:
        return {**DEFAULTS[name], **self.document.get(name, {})}


DEFAULT_MANIFEST = Manifest(DEFAULTS)


def differences(a: Mapping[str, Any], b: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    """(knob, its value in a, its value in b) wherever the two would hash differently."""
    for key in sorted(a.keys() | b.keys()):
        if isinstance(a.get(key), dict) and isinstance(b.get(key), dict):
            for knob, left, right in differences(a[key], b[key]):
                yield f"{key}.{knob}", left, right
            continue
        left, right = (canonical_json(side[key]) if key in side else "(absent)" for side in (a, b))
        if left != right:
            yield key, left, right
