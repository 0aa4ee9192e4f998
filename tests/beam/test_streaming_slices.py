"""Which slice a row is folded in, against the rule spelt out row by row."""

import struct

from hypothesis import given
from hypothesis import strategies as st

from ssm_transforms.beam.streaming_slices import Piece, Timing, rows_of_slice
from ssm_transforms.core.settings import Settings
from ssm_transforms.ledger.formats import read_records
from ssm_transforms.ledger.formats.base import EmptyLog
from ssm_transforms.ledger.layout import Reading
from ssm_transforms.ledger.validate import validate

START = 1_800_000_000
READING = Reading(Settings(window_s=1))
rows = st.tuples(st.sampled_from(["a", "b", "c", None]), st.integers(START, START + 30))


@given(st.lists(rows, min_size=1, max_size=25), st.integers(1, 6), st.integers(0, 9))
def test_a_row_goes_once_with_the_first_of_its_request_within_the_delay(rows, window_s, delay_s):
    records = [{"req_id": name, "iso_utc": at, "vendor": "A", "RSI": 0} for name, at in rows]
    batch = read_records(records, READING.wanted)
    decisions = validate(batch, READING.layout(EmptyLog(path=""))).decisions
    halves = (decisions.take(batch.rows % 2 == side) for side in (0, 1))
    stored = [Piece.of(half, 0, {}).to_bytes() for half in halves if len(half)]
    timing, found = Timing(window_s, delay_s), []
    shares = [share for data in stored for share in Piece.from_bytes(data).by_request(3)]
    for key in range(3):
        pieces = [piece for at, piece in shares if at == key]
        for start in {start for piece in pieces for start in piece.slice_starts(timing)}:
            if chosen := rows_of_slice(pieces, start, timing):
                found += [(place, start) for place in chosen.columns.place.tolist()]

    expected = []
    for place, (name, at) in enumerate(rows, 1):
        first = min([at, *(t for n, t in rows if name and n == name and t >= at - delay_s)])
        expected.append((place, first - first % window_s))
    assert sorted(found) == expected


def test_long_windows_are_cut_into_slices_that_divide_them():
    sizes = {60: 60, 3600: 600, 604_800: 600, 660: 330, 601: 1}
    assert {window: Timing(window, 0).slice_s for window in sizes} == sizes


def test_pieces_keep_the_layout_of_journal_format_1():
    stored = b'[5, 5, 0, [[7, "a.jsonl"]]]\n'
    stored += b'{"labels":[["m",[],"A","",false]],"manifests":[],"overlays":["lat_ms"]}\n'
    # request, its low part, label, item, time, place, score, w, g and the overlay
    stored += struct.pack("<QIIQqqdddd", 11, 12, 0, 13, 5 * 10**9, 14, 0.5, 2, 0.75, 300)
    piece = Piece.from_bytes(stored)
    row = piece.decisions.columns
    names = ("request", "request_low", "item", "time_ns", "place", "score", "w", "g")
    assert [getattr(row, name).item() for name in names] == [
        11,
        12,
        13,
        5 * 10**9,
        14,
        0.5,
        2,
        0.75,
    ]
    assert row.overlays.tolist() == [[300]]
    assert Piece.of(piece.decisions, 0, {7: "a.jsonl"}).to_bytes() == stored
