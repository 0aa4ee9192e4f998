"""The limits on vendors and groups, applied before rows reach the journal.

A replay repeats whatever is in the journal, so rows past a limit would stop every restart.
"""

import json
from collections import Counter
from collections.abc import Iterable, Sequence

from ssm_transforms.core.limits import check_limit, check_pools
from ssm_transforms.core.settings import vendor_key
from ssm_transforms.errors import BakeoffError

from .intake import Checked


def new_pools(known: Iterable[str], chunks: Sequence[Checked]) -> list[str]:
    """The pools that these chunks add to the running total, which must have room for them."""
    before, added = set(known), set[str]()
    for each in chunks:
        pools = [(vendor_key(x.vendor), x.manifest, x.by) for x in each.valid.decisions.labels]
        # A rejected row's vendor counts too, though it is in no group.
        rejected = [(vendor_key(name),) for name, _ in each.valid.state.outcomes if name]
        if new := {json.dumps(pool) for pool in (*pools, *rejected)} - before - added:
            added |= new
            try:
                _check(before | added)
            except BakeoffError as error:
                remedy = f"remove the rows that add more and start again, or {error.remedy}"
                source = next(iter(each.chunk.origins.values())).label
                raise BakeoffError(error.problem, remedy, source) from None
    return sorted(added)


def _check(keys: Iterable[str]) -> None:
    pools = list(map(json.loads, keys))
    groups = Counter((group[0], tuple(group[1])) for _, *group in pools if group)
    check_limit("vendors", len({pool[0] for pool in pools}))
    check_limit("--by slices", len({by for _, by in groups}))
    check_pools(groups.total(), sum(n * (n - 1) // 2 for n in groups.values()))
