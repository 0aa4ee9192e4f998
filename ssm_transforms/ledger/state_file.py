"""A state as an Avro file. Equal states give equal bytes."""

import hashlib
import io
import json
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeVar

import fastavro
import numpy as np

import ssm_schemas

from ..core.exact import from_text, to_text
from ..core.manifest import Manifest
from ..core.moments import Moments
from ..core.quantiles import Quantiles
from ..core.sample import Sample
from ..core.settings import Settings
from ..core.state import Group, GroupKey, Overlay, Pool, Samples, State, Sums
from ..errors import BakeoffError
from .formats.avro_blocks import block_head
from .formats.storage import open_bytes, reading

FORMAT = 1
_UNSEALED = b"0" * 64
_SYNC_MARKER = b"ssm-bakeoff\0\xfe\xed\xfa\xce"
_HEAD_BYTES = 1 << 16
_HEADER = fastavro.parse_schema(fastavro.read.HEADER_SCHEMA)
_EXACT = {"U", "U_env", "W", "failed_W", "score", "v", "vv", "vd", "vvd", "vvdd"}
Record = dict[str, Any]
T = TypeVar("T", Sums, Moments)


def state_to_bytes(state: State) -> bytes:
    stream = io.BytesIO()
    metadata = {"ssm.format": str(FORMAT), "ssm.sha256": _UNSEALED.decode()}
    fastavro.writer(stream, _schema(), [_state(state)], metadata=metadata, sync_marker=_SYNC_MARKER)
    content = stream.getvalue()
    return content.replace(_UNSEALED, hashlib.sha256(content).hexdigest().encode(), 1)


def state_from_bytes(content: bytes) -> State:
    return _unseal(content, _header(content))[0]


def read_state(path: str) -> tuple[State, bytes]:
    """The state in a file, and the file's digest."""
    with reading(path), open_bytes(path) as stream:
        head = stream.read(_HEAD_BYTES)
        header = _header(head)  # a large log given by mistake is refused before it is loaded
        return _unseal(head + stream.read(), header)


class _Header(NamedTuple):
    schema: bytes
    seal: bytes
    size: int


def _header(content: bytes) -> _Header:
    # Not fastavro.reader, which parses the schema anew: that takes longer than a small state does.
    stream = io.BytesIO(content[:_HEAD_BYTES])
    try:
        header: Any = fastavro.schemaless_reader(stream, _HEADER)
        metadata = header["meta"]
        version, schema = int(metadata["ssm.format"]), metadata["avro.schema"]
    except Exception:  # fastavro raises whatever the bytes lead it into
        problem = "is not a state, or its header is damaged"
        raise BakeoffError(problem, "name a state.avro that `run` or `live` wrote") from None
    if version != FORMAT:
        problem = f"this state has format {version}, and this release reads format {FORMAT}"
        raise BakeoffError(problem, "upgrade ssm-bakeoff")
    return _Header(schema, metadata.get("ssm.sha256", b""), stream.tell())


def _unseal(content: bytes, header: _Header) -> tuple[State, bytes]:
    digest = hashlib.sha256(content.replace(header.seal, _UNSEALED, 1))
    if digest.hexdigest().encode() != header.seal:
        raise BakeoffError(
            "this state is cut short or damaged", "copy it again, or run its logs again"
        )
    stream = io.BytesIO(content)
    stream.seek(header.size)
    block_head(stream)  # of the one block, which holds the one record
    return _to_state(fastavro.schemaless_reader(stream, _parsed(header.schema))), digest.digest()


@lru_cache(maxsize=4)
def _parsed(schema: bytes) -> Any:
    return fastavro.parse_schema(json.loads(schema))


@cache
def _schema() -> Any:
    return fastavro.parse_schema(ssm_schemas.load("state.avsc"))


def _state(state: State) -> Record:
    return {
        **vars(state.settings),
        "manifests": [state.manifests[key].text for key in sorted(state.manifests)],
        "outcomes": [
            {"vendor": vendor, "fate": fate, "rows": rows}
            for (vendor, fate), rows in sorted(state.outcomes.items())
        ],
        "stored_mismatches": state.stored_mismatches,
        "seeds": state.seeds,
        "flags": sorted(state.flags),
        "samples": [sample.packed for sample in state.samples],
        "parts": sorted(state.parts),
        "groups": [key._asdict() | _group(state.groups[key]) for key in sorted(state.groups)],
    }


def _group(group: Group) -> Record:
    return group._asdict() | {
        "pools": {vendor: _pool(group.pools[vendor]) for vendor in sorted(group.pools)},
        "pairs": [
            {"a": a, "b": b, "moments": _sums(moments)}
            for (a, b), moments in sorted(group.pairs.items())
        ],
    }


def _pool(pool: Pool) -> Record:
    overlays = {name: _overlay(pool.overlays[name]) for name in sorted(pool.overlays)}
    return (
        pool._asdict() | _sums(pool.sums) | {"moments": _sums(pool.moments), "overlays": overlays}
    )


def _overlay(overlay: Overlay) -> Record:
    quantiles = overlay.quantiles.settled()
    narrowest = np.min_scalar_type(int(quantiles.counts.max())).newbyteorder("<")
    return {
        "n": overlay.n,
        "total": to_text(overlay.total),
        "coarse": quantiles.coarse,
        "values": quantiles.values.astype("<f8").tobytes(),
        "counts": quantiles.counts.astype(narrowest).tobytes(),
    }


def _sums(sums: Sums | Moments) -> Record:
    named = zip(sums._fields, sums, strict=True)
    return {name: to_text(value) if name in _EXACT else value for name, value in named}


def _to_state(record: Any) -> State:
    manifests = [Manifest(json.loads(text)) for text in record["manifests"]]
    return State(
        Settings(*map(record.get, ("by", "window_s", "overlays", "ungated", "scored"))),
        {
            GroupKey(group["manifest"], tuple(group["by"]), group["window"]): _to_group(group)
            for group in record["groups"]
        },
        {manifest.hash: manifest for manifest in manifests},
        {(each["vendor"], each["fate"]): each["rows"] for each in record["outcomes"]},
        record["stored_mismatches"],
        tuple(record["seeds"]),
        frozenset(record["flags"]),
        Samples(*map(Sample, record["samples"])),
        frozenset(record["parts"]),
    )


def _to_group(record: Record) -> Group:
    return Group(
        record["requests"],
        record["bucket"],
        {vendor: _to_pool(pool) for vendor, pool in record["pools"].items()},
        {(pair["a"], pair["b"]): _to_sums(Moments, pair["moments"]) for pair in record["pairs"]},
    )


def _to_pool(record: Record) -> Pool:
    return Pool(
        _to_sums(Sums, record),
        tuple(record["bands"]),
        _to_sums(Moments, record["moments"]),
        record["lowest"],
        record["g_low"],
        record["g_high"],
        {name: _to_overlay(overlay) for name, overlay in record["overlays"].items()},
    )


def _to_overlay(record: Record) -> Overlay:
    values = np.frombuffer(record["values"], "<f8")
    counts = np.frombuffer(record["counts"], f"<u{len(record['counts']) // len(values)}")
    quantiles = Quantiles(values, counts.astype(np.int64), record["coarse"])
    return Overlay(record["n"], from_text(record["total"]), quantiles)


def _to_sums(kind: type[T], record: Record) -> T:
    return kind._make(from_text(record[f]) if f in _EXACT else record[f] for f in kind._fields)
