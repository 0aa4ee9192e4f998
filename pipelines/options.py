"""Options that several commands share. Importing this loads nothing heavy."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from ssm_transforms.core.settings import NoWorse, Rules
from ssm_transforms.errors import BakeoffError

from .runners import DIRECT, RUNNERS, configure_file_systems

if TYPE_CHECKING:
    from ssm_transforms.ledger.layout import Reading

Decorator = Callable[[Any], Any]


class BeamCommand(click.Command):
    """A command whose function gets all that follows `--` as `beam_args`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        ctx.meta["arguments"] = args[:cut]
        rest = super().parse_args(ctx, args[:cut])
        ctx.params["beam_args"] = tuple(args[cut + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- BEAM_OPTION...]"]


def parse_mapping(pairs: Sequence[str]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for pair in pairs:
        name, equals, column = pair.partition("=")
        if not equals or mapping.setdefault(name, column) != column:
            problem = f"--map {pair} {'repeats a field' if equals else 'names no column'}"
            raise BakeoffError(problem, "give each FIELD=COLUMN once, such as vendor=model")
    return mapping


def gathered(name: str, build: Callable[..., Any], *options: Decorator) -> Decorator:
    """Adds the options to a command, and hands it what `build` makes of them as `name`."""

    def decorate(command: Any) -> Any:
        @functools.wraps(command)
        def wrapper(**values: Any) -> Any:
            own = {key: values.pop(key) for key in keys}
            return command(**values, **{name: build(**own)})

        params: list[click.Parameter] = list(getattr(command, "__click_params__", []))
        known = len(params)
        vars(wrapper)["__click_params__"] = params
        for option in reversed(options):
            option(wrapper)
        keys = [param.name for param in params[known:] if param.name]
        return wrapper

    return decorate


def _reading(mapping: Sequence[str], **others: Any) -> "Reading":
    from ssm_transforms.ledger.layout import Reading

    given = click.get_current_context().params
    configure_file_systems(given.get("beam_args", ()), given.get("runner", DIRECT))
    return Reading.of(parse_mapping(mapping), **others)


def _rules(
    max_rejected: float,
    candidate: str | None,
    incumbent: str | None,
    margin: float | None,
    sequential: bool = True,
    **ceilings: float | None,
) -> Rules:
    gate = None
    if candidate is not None and incumbent is not None and margin is not None:
        gate = NoWorse(candidate, incumbent, margin, **ceilings)
    elif any(value is not None for value in (candidate, incumbent, margin, *ceilings.values())):
        raise BakeoffError("the gate is incomplete", "give --candidate, --incumbent and --margin")
    return Rules(sequential, max_rejected, gate)


def _option(*names: str, metavar: str | None = None, help: str, **more: Any) -> Decorator:
    more.setdefault("is_flag", metavar is None)
    return click.option(*names, metavar=metavar, help=help, show_default=bool(metavar), **more)


_COLUMNS = (
    _option(
        "--map",
        "mapping",
        metavar="FIELD=COLUMN",
        multiple=True,
        help="Read a ledger field from another column; a.b reaches into nested data. Repeatable.",
    ),
    _option("--scale", metavar="LOW:HIGH", help="The scale of the scores, such as 1:10 or 0:1."),
    _option(
        "--manifest",
        metavar="[HASH=]FILE",
        multiple=True,
        help="A manifest, matched to rows by its hash. Repeatable.",
    ),
    _option("--scorer", metavar="NAME", help="Which score of a promptfoo or Inspect log to use."),
)
column_options = gathered("reading", _reading, *_COLUMNS)


def window_option(default: str) -> Decorator:
    text = "UTC tumbling windows (s, m, h, d or w), or all."
    return _option("--window", metavar="SIZE", default=default, help=text)


def reading_options(window: str = "all") -> Decorator:
    """How logs are read and grouped. The command gets `reading`."""
    return gathered(
        "reading",
        _reading,
        *_COLUMNS,
        _option(
            "--overlay",
            metavar="COLUMN",
            multiple=True,
            help="One more metric to report beside tokens, lat_ms, cost_unit and m. Repeatable.",
        ),
        _option(
            "--by",
            metavar="COLUMN",
            multiple=True,
            help="Compare within each value of this column. Repeatable.",
        ),
        window_option(window),
        _option("--ungated", help="Rank and test on RSI_pool, leaving out the gate g."),
        _option("--no-scores", help="Report overlays and error rates alone, with no ranking."),
    )


def rules_options(always_sequential: bool = False) -> Decorator:
    """How results are judged. The command gets `rules`."""
    sequential = _option("--sequential", help="Judge by the interval that is valid at any time.")
    return gathered(
        "rules",
        _rules,
        *([] if always_sequential else [sequential]),
        _option(
            "--max-rejected",
            metavar="SHARE",
            default=Rules.max_rejected,
            help="The share of rows that may be lost, overall and per vendor.",
        ),
        _option("--candidate", metavar="VENDOR", help="Gate: exit 1 unless it is no worse..."),
        _option("--incumbent", metavar="VENDOR", help="...than this vendor..."),
        _option("--margin", metavar="POINTS", type=float, help="...by more than this score."),
        _option("--max-error-rate", metavar="SHARE", type=float, help="Gate: on failed calls."),
        _option("--max-lat-ms", metavar="MS", type=float, help="Gate: on the p95 of lat_ms."),
        _option("--max-cost", metavar="COST", type=float, help="Gate: on the mean cost_unit."),
    )


require_winner_option = _option(
    "--require-winner", metavar="VENDOR", help="Exit 1 unless this vendor wins every group."
)
json_option = _option("--json", "as_json", help="Print report.json, and nothing else.")
out_option = _option("--out", metavar="DIR", help="Write the report, state and rejects here.")
runner_option = _option(
    "--runner",
    metavar="NAME",
    type=click.Choice(RUNNERS, case_sensitive=False),
    default=DIRECT,
    help="DirectRunner, FlinkRunner or DataflowRunner.",
)
threads_option = _option(
    "--threads",
    metavar="N",
    type=click.IntRange(1, 256),
    help="Threads of the DirectRunner.  [default: one per core, up to 4]",
)
