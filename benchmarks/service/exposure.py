"""What `systemd-analyze` makes of the units, alone and with each drop-in.

python -m benchmarks.service.exposure
"""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

SYSTEMD = Path(__file__).parents[2] / "systemd"
SHARED = "keelwatch-.service.d"
UNITS = [
    ("keelwatch@.service", ()),
    ("keelwatch@.service", ("network.conf",)),
    ("keelwatch@.service", ("gpu.conf",)),
    ("keelwatch@.service", ("gpu.conf", "network.conf")),
    *((f"keelwatch-{each}@.service", ()) for each in ("adapter", "outlet", "console")),
]


def exposure(unit: str, drop_ins: Sequence[str]) -> float:
    """From 0, the tightest, to 10. The unit must also pass `verify` without a remark."""
    files = [SYSTEMD / unit, *(SYSTEMD / "drop-ins" / name for name in drop_ins)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / unit
        path.write_text("\n".join(file.read_text() for file in files))
        shutil.copytree(SYSTEMD / SHARED, Path(folder, SHARED))
        remarks = _analyze("verify", str(path))
        assert "keelwatch" not in remarks, remarks
        report = _analyze("security", "--offline=true", str(path))
    return float(re.findall(r"exposure level for \S+ (\d+\.\d)", report)[0])


def _analyze(*arguments: str) -> str:
    done = subprocess.run(["systemd-analyze", *arguments], capture_output=True, check=True)
    return (done.stdout + done.stderr).decode()


if __name__ == "__main__":
    for unit, drop_ins in UNITS:
        print(exposure(unit, drop_ins), unit, *drop_ins)
