"""Runs each part in a process of its own.

python -m benchmarks.speed [PART ...]
"""

import subprocess
import sys

PARTS = ("service", "networks", "default_model", "checks", "archive", "footprint")

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        subprocess.run([sys.executable, "-m", f"{__package__}.{part}"], check=True)
