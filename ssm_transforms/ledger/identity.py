"""Which request, item and label each row of a batch belongs to."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from ..core.columns import Columns
from ..core.decisions import Label, positions
from ..core.elementary import Bools, Hashes, Ints
from ..core.hashing import hash_values, mix
from ..core.limits import check_limit
from ..core.settings import vendor_key
from .batch import Kind
from .labels import Coded, combinations, hash_column
from .layout import as_kind


def identify(
    out: Columns,
    fields: Mapping[str, pa.Array],
    vendor: Coded,
    manifest: Coded,
    manifest_hashes: Sequence[str],
    by: Sequence[pa.Array | None],
) -> list[Label]:
    """Fills in the hashes and labels of `out`, which has its places. States store the hashes."""
    ids = fields.get("req_id")
    anonymous = np.array([ids is None], np.intp)
    if ids is not None and ids.null_count:
        anonymous = ids.is_null().to_numpy(zero_copy_only=False).astype(np.intp)
    columns = [
        manifest,
        vendor,
        Coded.of(fields.get("bucket")),
        Coded(pa.array(["", "anonymous"]), anonymous),
        *(Coded.of(each and as_kind(each, Kind.LABEL)) for each in by),
    ]
    found, label = combinations(columns)
    check_limit("vendors", len({vendor_key(vendor.names[at]) for at in set(found[1])}))
    check_limit("--by slices", len(set(zip(*(each.tolist() for each in found[4:]), strict=True))))
    names = [manifest_hashes, *(column.names for column in columns[1:])]
    texts = [map(name.__getitem__, at.tolist()) for name, at in zip(names, found, strict=True)]
    labels = [
        Label(key, tuple(values), name, bucket, bool(unnamed))
        for key, name, bucket, unnamed, *values in zip(*texts, strict=True)
    ]
    codes = positions(labels)  # in sorted order, on which batches mostly agree
    out.label[:] = np.array([codes[each] for each in labels], np.uint32).take(label)

    contexts = [(each.manifest, each.bucket, each.by) for each in labels]
    hashes = {context: hash_values(*context)[0] for context in set(contexts)}
    high, low = _id_hashes(ids, anonymous.astype(bool), out.place)
    high += np.array([hashes[context] for context in contexts]).take(label)
    high += Coded.of(fields.get("svc")).hashes() * np.uint64(3)
    out.request[:], out.request_low[:] = mix(high), low >> np.uint64(32)
    item, seed = (Coded.of(fields.get(name)).hashes() for name in ("item_id", "seed"))
    out.item[:] = item + mix(seed)
    return list(codes)


def _id_hashes(ids: pa.Array | None, anonymous: Bools, places: Ints) -> tuple[Hashes, Hashes]:
    if ids is not None and not anonymous.any():
        return hash_column(ids)
    # Rows without an id are requests of their own, and only need spreading evenly.
    high = mix(places.astype(np.uint64))
    if ids is None:
        return high, high.copy()
    first, second = hash_column(ids)
    return np.where(anonymous, high, first), np.where(anonymous, high, second)
