"""The pipelines behind `ssm-bakeoff`, as Python calls. Names load on first use."""

from typing import TYPE_CHECKING

from ssm_transforms.core.settings import NoWorse

if TYPE_CHECKING:
    from .api import Report, assert_shards_agree, bakeoff

__all__ = ["NoWorse", "Report", "assert_shards_agree", "bakeoff"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import api

    return getattr(api, name)
