"""CombineFns over the accumulators. Any order and grouping gives the same bits."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import apache_beam as beam
from apache_beam import coders

from ..core.align import EPS_A, EPS_W
from ..core.fuse import FuseBuffer, fuse_init, fuse_merge, fuse_value
from ..core.settings import Settings
from ..core.state import State, StateMerger
from .coders import FuseBufferCoder, StateCoder


class FuseFn(beam.CombineFn):
    """(a, w) pairs, of floats or of arrays -> tanh(U / W), or with `keep_state` the FuseState."""

    def __init__(self, eps_a: float = EPS_A, eps_w: float = EPS_W, keep_state: bool = False):
        self._eps_a, self._eps_w, self._keep_state = eps_a, eps_w, keep_state

    def create_accumulator(self) -> FuseBuffer:
        return FuseBuffer(fuse_init(self._eps_w), self._eps_a)

    def add_input(self, pool: FuseBuffer, element: Any) -> FuseBuffer:
        a, w = element
        pool.add(a, w)
        return pool

    def merge_accumulators(self, pools: Iterable[FuseBuffer]) -> FuseBuffer:
        states = (pool.settled() for pool in pools)
        return FuseBuffer(reduce(fuse_merge, states, fuse_init(self._eps_w)), self._eps_a)

    def extract_output(self, pool: FuseBuffer) -> Any:
        return pool.settled() if self._keep_state else fuse_value(pool.settled())

    def get_accumulator_coder(self) -> coders.Coder:
        return FuseBufferCoder(self._eps_a)


class MergeStatesFn(beam.CombineFn):
    """States of separate requests -> the State of them all."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def create_accumulator(self) -> State:
        return State(self._settings)

    def add_input(self, state: State, element: State) -> State:
        return state.merge(element)

    def merge_accumulators(self, states: Iterable[State]) -> State:
        merger = StateMerger(self._settings)
        for state in states:
            merger.add(state)
        return merger.result()

    def extract_output(self, state: State) -> State:
        return state

    def get_accumulator_coder(self) -> coders.Coder:
        return StateCoder()
