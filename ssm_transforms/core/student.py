"""Student's t from SciPy: its distribution function `stdtr`, and the inverse `stdtrit`."""

import sys
import threading
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any

_PACKAGE = "scipy.special"


def _functions() -> tuple[Any, Any]:
    """Without running the package's `__init__`, if that can be done.

    It loads most of NumPy, f2py included, for the sake of other array libraries. That takes ten
    times as long as the compiled functions do, and a tenth of a small job.
    """
    # Another thread could find the empty package that stands in for a moment.
    alone = threading.active_count() == 1
    if alone and _PACKAGE not in sys.modules and (spec := find_spec(_PACKAGE)):
        sys.modules[_PACKAGE] = module_from_spec(spec)
        try:
            with suppress(ImportError, AttributeError):  # the name is private, and may change
                compiled = import_module(f"{_PACKAGE}._ufuncs")
                return compiled.stdtr, compiled.stdtrit
        finally:
            del sys.modules[_PACKAGE]
    public = import_module(_PACKAGE)
    return public.stdtr, public.stdtrit


stdtr, stdtrit = _functions()
