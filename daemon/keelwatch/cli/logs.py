"""Log lines on standard error, in the form that suits a terminal or journald."""

import logging
import os
import select
import sys

from keelwatch.cli.events import printable

_SYSLOG = {logging.ERROR: 3, logging.WARNING: 4}


class _Formatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__(datefmt="%H:%M:%S")
        # systemd names the stream that it reads. A child with its output elsewhere inherits that.
        stream = os.fstat(sys.stderr.fileno())
        self._journald = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"

    def format(self, record: logging.LogRecord) -> str:
        lines = [printable(record.getMessage())]
        if record.exc_info:
            lines += self.formatException(record.exc_info).splitlines()
        # journald adds the time itself, and reads the priority from this prefix.
        prefix = f"<{_SYSLOG.get(record.levelno, 6)}>"
        if not self._journald:
            prefix = f"{self.formatTime(record, self.datefmt)} "
        return "\n".join(prefix + line for line in lines)


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    # A line is dropped rather than let a stalled reader of the log stall the alarms.
    handler.addFilter(lambda _: bool(select.select([], [sys.stderr], [], 0)[1]))
    logger = logging.getLogger("keelwatch")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
