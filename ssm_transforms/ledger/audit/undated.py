"""Dating the rows that have no time, without changing which rows stand in a bake-off."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from ...core.settings import vendor_key
from ...errors import BakeoffError
from .stamps import clock_at

# Not "now": undated scores for one decision conflict, and must still if they are stamped apart.
UNDATED_S = 0
IDENTITY = pa.schema(dict.fromkeys(("iso_utc", "vendor", "svc", "req_id", "item_id"), pa.string()))


def check_undated(ledger: Callable[[], Iterable[pa.RecordBatch]]) -> None:
    """An undated score conflicts with a dated one too, and any time would make one a retry.

    `ledger` gives the IDENTITY columns of all the rows, as often as it is called.
    """

    def answers(undated: bool) -> Iterator[tuple[str, str, str | None]]:
        for batch in ledger():
            chosen = pc.equal(pc.equal(batch["iso_utc"], clock_at(UNDATED_S).iso_utc), undated)
            _, *columns = batch.filter(chosen).to_pydict().values()
            for vendor, svc, request, item in zip(*columns, strict=True):
                if request:
                    yield vendor_key(vendor or svc or ""), request, item

    if shared := next(filter(set(answers(True)).__contains__, answers(False)), None):
        raise BakeoffError(
            f"{shared[0]!r:.80} has rows with and without a time for request {shared[1]!r:.80}, "
            "so dating them could change which one stands",
            "fill in their times, or choose one with --time",
        )
