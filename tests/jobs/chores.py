"""Work for other processes, which must be able to import it."""

import os
import signal
from pathlib import Path


def square(number):
    if number < 0:
        raise ValueError("negative")
    return number * number


def die_once(marker: Path):
    if marker.name == "victim" and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return marker.name


def die_if_zero(number):
    return number or os.kill(os.getpid(), signal.SIGKILL)
