"""The protocol's (U, W) accumulators: pools, paths, and scores from evidence."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .align import EPS_A, EPS_W, from_u, to_u
from .elementary import Floats
from .exact import Exact, exact_sum, rounded

_BUFFERED, _WORTH_AN_ARRAY = 2048, 100


@dataclass(slots=True)
class FuseState:
    """U, the sum of w * to_u(a), and W, the sum of w. Both are kept exactly."""

    eps_w: float = EPS_W
    exact_u: Exact = field(default=0, repr=False)
    exact_w: Exact = field(default=0, repr=False)

    @property
    def U(self) -> float:
        return rounded(self.exact_u)

    @property
    def W(self) -> float:
        return rounded(self.exact_w)


@dataclass(slots=True)
class PathState(FuseState):
    """A pool whose steps can be undone."""

    eps_a: float = EPS_A
    stack: list[tuple[Exact, Exact]] = field(default_factory=list, repr=False)


def fuse_init(eps_w: float = EPS_W) -> FuseState:
    """An empty pool."""
    return FuseState(eps_w)


def fuse_add(
    state: FuseState, a: float | Floats, w: float | Floats = 1.0, eps_a: float = EPS_A
) -> FuseState:
    """Add a score, or an array of them, to `state` in place, and return it."""
    u_sum, w_sum = _weighted(to_u(a, eps_a), w)  # type: ignore[type-var]
    state.exact_u += u_sum
    state.exact_w += w_sum
    return state


class FuseBuffer:
    """A pool that takes single scores as fast as a list does, and adds them as arrays."""

    __slots__ = ("_a", "_eps_a", "_state", "_w")

    def __init__(self, state: FuseState, eps_a: float) -> None:
        self._state, self._eps_a = state, eps_a
        self._a: list[float] = []
        self._w: list[float] = []

    def add(self, a: Any, w: Any) -> None:
        if isinstance(a, (float, int)) and isinstance(w, (float, int)):
            self._a.append(a)
            self._w.append(w)
            if len(self._a) == _BUFFERED:
                self.settled()
        else:
            fuse_add(self._state, a, w, self._eps_a)

    def settled(self) -> FuseState:
        scores, weights, self._a, self._w = self._a, self._w, [], []
        if len(scores) > _WORTH_AN_ARRAY:
            return fuse_add(self._state, np.array(scores), np.array(weights), self._eps_a)
        for a, w in zip(scores, weights, strict=True):
            fuse_add(self._state, a, w, self._eps_a)
        return self._state


def fuse_merge(state: FuseState, other_state: FuseState) -> FuseState:
    """Add the other pool's sums to `state` in place, and return it."""
    state.exact_u += other_state.exact_u
    state.exact_w += other_state.exact_w
    return state


def fuse_value(state: FuseState) -> float:
    """The pooled score: tanh(U / max(W, eps_w))."""
    return from_u(mean_u(state.exact_u, state.exact_w, state.eps_w))


def mean_u(u_sum: Exact, w_sum: Exact, eps_w: float) -> float:
    return rounded(u_sum) / max(rounded(w_sum), eps_w)


def path_init(eps_a: float = EPS_A, eps_w: float = EPS_W) -> PathState:
    """An empty path."""
    return PathState(eps_w=eps_w, eps_a=eps_a)


def path_push(
    path: PathState,
    RSI_used: float | Floats,
    w: float | Floats = 1.0,
    beta: float = 0.0,
    b: float | Floats = 0.0,
) -> PathState:
    """Add a step, with the prior `beta * b` in u-space. An array counts as one step."""
    step = _weighted(to_u(RSI_used, path.eps_a) + beta * b, w)  # type: ignore[type-var]
    path.stack.append(step)
    path.exact_u += step[0]
    path.exact_w += step[1]
    return path


def path_pop(path: PathState) -> PathState:
    """Undo the last push, if there is one, to the last bit."""
    if path.stack:
        u_sum, w_sum = path.stack.pop()
        path.exact_u -= u_sum
        path.exact_w -= w_sum
    return path


def path_value(path: PathState) -> float:
    """The pooled score of the steps that stand."""
    return fuse_value(path)


def rsi_from_e(
    e_items: Iterable[tuple[float, float, float]] | Floats,
    c: float = 1.0,
    eps_w: float = EPS_W,
    eps_a: float = EPS_A,
    w_policy: str = "uniform",
    gamma: float = 1.0,
) -> float:
    """A score from triples (e_in, e_out, m_or_w). Pass penalties as negative e_in."""
    if w_policy not in ("uniform", "abs_m_gamma"):
        raise ValueError(f"w_policy {w_policy!r} is neither 'uniform' nor 'abs_m_gamma'")
    # An array is one triple of columns.
    triples: Any = e_items
    if isinstance(e_items, np.ndarray):
        triples = [e_items.astype(np.float64).T] if e_items.size else []
    state = fuse_init(eps_w)
    for e_in, e_out, m in triples:
        u = to_u(from_u(c * e_out), eps_a) - to_u(from_u(-c * e_in), eps_a)
        w = abs(m) ** gamma if w_policy == "abs_m_gamma" else 1.0
        fuse_merge(state, FuseState(eps_w, *_weighted(u, w)))
    return fuse_value(state)


def _weighted(u: Any, w: Any) -> tuple[Exact, Exact]:
    if isinstance(u, float) and isinstance(w, (float, int)):
        valid = u == u and 0 <= w < np.inf
    else:
        u, w = np.broadcast_arrays(u, np.asarray(w, np.float64))
        valid = bool(((u == u) & (w >= 0) & (w < np.inf)).all())
    if not valid:
        raise ValueError("a score must be a number, and its weight finite and not negative")
    return exact_sum(w * u), exact_sum(w)
