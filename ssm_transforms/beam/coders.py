"""Compact and deterministic encodings of the accumulators."""

from apache_beam import coders

from ..core.exact import from_text, to_text
from ..core.fuse import FuseBuffer, FuseState
from ..core.state import State
from ..ledger.state_file import state_from_bytes, state_to_bytes

_POOL_BYTES = 10_000


class StateCoder(coders.Coder):
    def encode(self, value: State) -> bytes:
        return state_to_bytes(value)

    def decode(self, encoded: bytes) -> State:
        return state_from_bytes(encoded)

    def estimate_size(self, value: State) -> int:
        # Beam samples sizes between all steps, by default by encoding, which here is slow.
        samples = sum(len(sample.packed) for sample in value.samples)
        return samples + _POOL_BYTES * sum(len(group.pools) for group in value.groups.values())

    def is_deterministic(self) -> bool:
        return True

    def to_type_hint(self) -> type:
        return State


class FuseStateCoder(coders.Coder):
    def encode(self, value: FuseState) -> bytes:
        return f"{value.eps_w!r} {to_text(value.exact_u)} {to_text(value.exact_w)}".encode()

    def decode(self, encoded: bytes) -> FuseState:
        eps_w, *sums = encoded.decode().split()
        return FuseState(float(eps_w), *map(from_text, sums))

    def is_deterministic(self) -> bool:
        return True

    def to_type_hint(self) -> type:
        return FuseState


class FuseBufferCoder(coders.Coder):
    def __init__(self, eps_a: float) -> None:
        self._eps_a = eps_a

    def encode(self, value: FuseBuffer) -> bytes:
        return FuseStateCoder().encode(value.settled())

    def decode(self, encoded: bytes) -> FuseBuffer:
        return FuseBuffer(FuseStateCoder().decode(encoded), self._eps_a)

    def is_deterministic(self) -> bool:
        return True


coders.registry.register_coder(State, StateCoder)
coders.registry.register_coder(FuseState, FuseStateCoder)
