"""Settings that are ours to make only when the whole process is ours: in the command line."""

import ctypes
import gc
import os
import platform
import sys
from importlib.abc import MetaPathFinder

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def tune_process() -> None:
    """Call it before Arrow or Beam is imported."""
    gc.set_threshold(50_000)
    sys.meta_path.insert(0, _WithoutPandas())
    # Allocators return each freed column to the system, and fault it in again for the next batch.
    if platform.libc_ver()[0] == "glibc":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)
        mallopt(_M_TOP_PAD, 64 << 20)


class _WithoutPandas(MetaPathFinder):
    """No command needs pandas, but Arrow and Beam both load it wherever it is installed."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("ssm-bakeoff's commands run without pandas", name=name)
