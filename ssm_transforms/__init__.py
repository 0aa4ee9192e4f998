"""The SSM-AI protocol's functions, for floats and NumPy arrays, and the ledger writer.

Names load on first use, so that the command line starts without NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .core.align import clamp_align as clamp_align
    from .core.align import from_u as from_u
    from .core.align import gate_apply as gate_apply
    from .core.align import to_u as to_u
    from .core.bands import to_band as to_band
    from .core.fuse import fuse_add as fuse_add
    from .core.fuse import fuse_init as fuse_init
    from .core.fuse import fuse_merge as fuse_merge
    from .core.fuse import fuse_value as fuse_value
    from .core.fuse import path_init as path_init
    from .core.fuse import path_pop as path_pop
    from .core.fuse import path_push as path_push
    from .core.fuse import path_value as path_value
    from .core.fuse import rsi_from_e as rsi_from_e
    from .core.manifest import Manifest as Manifest
    from .core.manifest import knobs_hash as knobs_hash
    from .errors import BakeoffError as BakeoffError
    from .ledger.audit.writer import LedgerWriter as LedgerWriter

_HOMES = {
    **dict.fromkeys(("clamp_align", "from_u", "gate_apply", "to_u"), ".core.align"),
    **dict.fromkeys(("fuse_init", "fuse_add", "fuse_merge", "fuse_value"), ".core.fuse"),
    **dict.fromkeys(("path_init", "path_push", "path_pop", "path_value"), ".core.fuse"),
    **dict.fromkeys(("Manifest", "knobs_hash"), ".core.manifest"),
    "rsi_from_e": ".core.fuse",
    "to_band": ".core.bands",
    "BakeoffError": ".errors",
    "LedgerWriter": ".ledger.audit.writer",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name], __name__), name)
    return value
