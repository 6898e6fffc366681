"""Where the public recordings are."""

import os
import sys
from pathlib import Path


def data(folder: str) -> Path:
    if "KEELWATCH_DATA" not in os.environ:
        sys.exit("set KEELWATCH_DATA to the folder of public recordings")
    return Path(os.environ["KEELWATCH_DATA"], folder)
