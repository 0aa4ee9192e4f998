"""The cause of a remote failure, out of hundreds of lines of stack traces."""

import re

from ssm_transforms.errors import BakeoffError


def worker_error(traces: str) -> BakeoffError | None:
    """The BakeoffError that a worker raised, of which only the text arrives."""
    found = re.search(r"BakeoffError: (.*?)(?: \[while running .*)?$", traces, re.MULTILINE)
    return BakeoffError(found[1]) if found else None


def root_cause(traces: str) -> str:
    """Java and Python both print the innermost exception's own line last."""
    causes = re.findall(r"^(?:Caused by: )?([\w.$]*(?:Error|Exception)\b.*)", traces, re.MULTILINE)
    return str(causes[-1]) if causes else traces.strip()[-500:]
