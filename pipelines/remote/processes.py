"""Child processes that cannot outlive this one."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

# The pipe closes however this process ends, SIGKILL included. The watcher then kills its group.
_TETHER = 'exec 3<&0 </dev/null; (read _ <&3; kill -s KILL 0) & exec "$@" 3<&-'


@contextlib.contextmanager
def tethered(command: Sequence[str | Path], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Run a command in the log's folder. Leaving the block kills it and all that it started."""
    with (
        log.open("ab") as output,
        subprocess.Popen(
            ["/bin/sh", "-c", _TETHER, "sh", *command],
            cwd=log.parent,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield process
        finally:
            kill(process)


def kill(process: subprocess.Popen[bytes]) -> None:
    """End a tethered process and its children at once, as a machine's failure would."""
    if process.stdin and not process.stdin.closed:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.stdin.close()
        process.wait()
