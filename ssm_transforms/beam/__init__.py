"""CombineFns and PTransforms, for our pipelines and for yours."""

from .combiners import FuseFn, MergeStatesFn
from .transforms import BakeOff, Results

__all__ = ["BakeOff", "FuseFn", "MergeStatesFn", "Results"]
