"""Event time on written timelines. Windows are a minute, the delay 10 s, and idleness 30 s."""

import numpy as np

from ssm_pipelines.live.feed import Partition
from ssm_pipelines.live.progress import Progress
from ssm_transforms.beam.streaming_slices import NS, Timing

NOW = 6000.0
CAUGHT_UP, BEHIND = Partition(behind=False), Partition(behind=True)


def started():
    return Progress(Timing(60, 10), idle_s=30, awake=NOW)


def late(progress, name, seconds, now=NOW):
    return progress.admit(name, np.array(seconds) * NS, True, now).tolist()


def closed(progress, now=NOW, **partitions):
    progress.advance(partitions, now)
    return progress.watermark_s


def test_a_window_closes_twice_the_delay_after_its_end():
    progress = started()
    late(progress, "a", [79])
    assert closed(progress, a=CAUGHT_UP) == 0
    late(progress, "a", [80])
    assert closed(progress, a=CAUGHT_UP) == 60
    assert late(progress, "a", [69, 70]) == [True, False]


def test_the_size_of_reads_does_not_decide_what_is_late():
    seconds, whole, single = [5, 30, 19, 20, 45, 34], started(), started()
    expected = [False, False, True, False, False, True]
    assert late(whole, "a", seconds) == expected
    assert [late(single, "a", [each])[0] for each in seconds] == expected


def test_a_partition_with_a_backlog_holds_the_watermark_however_long_it_takes():
    progress = started()
    late(progress, "fast", [900])
    late(progress, "slow", [85])
    assert closed(progress, NOW + 999, fast=CAUGHT_UP, slow=BEHIND) == 60
    assert late(progress, "slow", [86], NOW + 999) == [False]


def test_a_silent_partition_holds_it_until_it_is_idle():
    progress = started()
    late(progress, "quiet", [85])
    late(progress, "busy", [200], NOW + 29)
    assert closed(progress, NOW + 29, quiet=CAUGHT_UP, busy=CAUGHT_UP) == 60
    assert closed(progress, NOW + 30, quiet=CAUGHT_UP, busy=CAUGHT_UP) == 180


def test_in_silence_the_clock_closes_the_last_window_and_no_more():
    progress = started()
    late(progress, "a", [65])
    assert closed(progress, NOW + 74, a=CAUGHT_UP) == 60
    assert closed(progress, NOW + 75, a=CAUGHT_UP) == 120
    assert closed(progress, NOW + 9999, a=CAUGHT_UP) == 120
    assert late(progress, "a", [119, 120], NOW + 9999) == [True, False]


def test_after_a_silence_the_first_partition_to_speak_waits_for_the_others():
    progress = started()
    late(progress, "a", [900], NOW + 500)
    assert closed(progress, NOW + 501, a=CAUGHT_UP, b=CAUGHT_UP) < 0
    assert late(progress, "b", [3], NOW + 502) == [False]


def test_a_fast_clock_makes_no_other_row_late():
    assert late(started(), "a", [int(NOW) + 9, int(NOW) - 10]) == [False, False]
