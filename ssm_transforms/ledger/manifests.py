"""Manifest files, and which manifest a row ran under."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core.manifest import DEFAULT_MANIFEST, Manifest, bare_hash, knobs_hash
from ..errors import BakeoffError

MAX_MANIFEST_BYTES = 1 << 20
Source = Manifest | Mapping[str, Any] | str | os.PathLike[str]


@dataclass(frozen=True)
class Manifests:
    """The manifests that the user gave, by the hash that rows name them by."""

    by_hash: Mapping[str, Manifest] = field(default_factory=dict)

    def named(self, name: str) -> Manifest:
        """The manifest of a row whose `manifest` column holds `name`, which may be empty."""
        if key := bare_hash(name):
            if manifest := {DEFAULT_MANIFEST.hash: DEFAULT_MANIFEST, **self.by_hash}.get(key):
                return manifest
            raise BakeoffError(
                f"the manifest {key[:80]} is unknown, and so is its gate mode",
                "pass it with --manifest FILE, or with --manifest HASH=FILE if its producer "
                "hashes differently",
            )
        distinct = {each.hash: each for each in self.by_hash.values()}
        if len(distinct) > 1:
            raise BakeoffError(
                f"the row names no manifest, and {len(distinct)} were given",
                "run these rows apart, with one --manifest",
            )
        return next(iter(distinct.values()), DEFAULT_MANIFEST)


def load_manifests(specs: Iterable[Source]) -> Manifests:
    """From what `as_manifest` takes, or `HASH=FILE`."""
    by_hash: dict[str, Manifest] = {}
    for spec in specs:
        declared = None
        if isinstance(spec, str) and not Path(spec).exists():
            declared = re.fullmatch(r"([^=/\\]+)=(.+)", spec)
        manifest = as_manifest(declared[2] if declared else spec)
        for key in (manifest.hash, *([bare_hash(declared[1])] if declared else [])):
            if by_hash.setdefault(key, manifest).hash != manifest.hash:
                raise BakeoffError(f"two manifests are given for {key}", "keep one of them")
    for manifest in list(by_hash.values()):  # rows may name it as it was before it had a scale
        unscaled = {key: value for key, value in manifest.document.items() if key != "scale"}
        by_hash.setdefault(knobs_hash(unscaled), manifest)
    return Manifests(by_hash)


def as_manifest(source: Source) -> Manifest:
    """A checked manifest."""
    if isinstance(source, str | os.PathLike):
        return load_manifest(os.fspath(source))
    return Manifest.checked(dict(source.document if isinstance(source, Manifest) else source))


def load_manifest(path: str) -> Manifest:
    from .formats.storage import open_bytes, reading

    remedy = "`ssm-bakeoff manifest init` prints a valid manifest"
    with reading(path), open_bytes(path) as stream:
        content = stream.read(MAX_MANIFEST_BYTES + 1)
        if len(content) > MAX_MANIFEST_BYTES:
            raise BakeoffError("is over 1 MiB, too large for a manifest", remedy)
        try:
            document = json.loads(content, object_pairs_hook=_without_repeats)
        except (ValueError, RecursionError) as error:
            raise BakeoffError(f"is not a JSON manifest ({error})", remedy) from None
    return Manifest.checked(document, path)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document = dict(pairs)
    if len(document) < len(pairs):
        raise ValueError("a key stands twice")
    return document
