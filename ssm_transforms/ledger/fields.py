"""The columns of a ledger row."""

from .batch import Kind

MINIMUM = (
    *("iso_utc", "svc", "req_id", "item_id", "RSI", "w", "g", "RSI_env", "band"),
    *("U_dec", "W_dec", "manifest", "seed", "stamp"),
)
OVERLAYS = ("tokens", "lat_ms", "cost_unit", "m")
# How people and programs spell "no error", trimmed and in lower case.
NO_ERROR = {"", "null", "none", "false", "0", "0.0", "no", "ok", "success"}
NO_ERROR |= {"{}", "[]", "n/a", "na", "nan", "\\n", "-"}

FIELDS: dict[str, Kind] = {
    "iso_utc": Kind.TIME,
    **dict.fromkeys(("req_id", "stamp", "path_id"), Kind.TEXT),
    **dict.fromkeys(("vendor", "svc", "bucket", "manifest", "band"), Kind.LABEL),
    **dict.fromkeys(("item_id", "seed", "gate_mode", "error"), Kind.LABEL),
    **dict.fromkeys(("RSI", "w", "g", "RSI_env", "U_dec", "W_dec"), Kind.NUMBER),
    **dict.fromkeys((*OVERLAYS, "a", "eps_a", "eps_w"), Kind.NUMBER),
}
