"""How much one bake-off may hold. Past these, the input is almost surely mapped wrongly."""

from ..errors import BakeoffError

LARGEST_NUMBER = 1e100  # squares of weights must stay finite
_COARSER = "use a longer --window, or a --by column with fewer values"
LIMITS = {
    "vendors": (500, "check that --map vendor=COLUMN names the vendor and not an id"),
    "--by slices": (10_000, "use --by on a column with few values, such as svc, not on an id"),
    "buckets": (50_000, "if that column is not the protocol's bucket, pass --map bucket="),
    "pools (groups times vendors)": (100_000, _COARSER),
    "comparisons (groups times pairs of vendors)": (1_000_000, _COARSER),
}


def check_limit(what: str, count: int) -> None:
    limit, remedy = LIMITS[what]
    if count > limit:
        raise BakeoffError(f"the logs hold more than {limit:,} {what}", remedy)


def check_pools(pools: int, comparisons: int = 0) -> None:
    check_limit("pools (groups times vendors)", pools)
    check_limit("comparisons (groups times pairs of vendors)", comparisons)
