"""The stretch of the black box around an alarm, to download."""

import asyncio
import sys
import zipfile
from pathlib import Path
from typing import Final

from keelwatch.errors import KeelwatchError
from keelwatch.messages import Alarm
from keelwatch.service.playback import around
from keelwatch.storage.recording import segments

LEAD_UP: Final = 30


class BlackBox:
    def __init__(self, state: Path | None) -> None:
        """`state` is None for a service on another computer."""
        self._state = state
        self._turn = asyncio.Lock()

    @property
    def at_hand(self) -> bool:
        return self._state is not None and self._state.is_dir() and bool(segments(self._state))

    async def write(self, alarm: Alarm, output: Path) -> None:
        """As `.csv` or as `.zip`. The folder of `output` is used as scratch."""
        if self._state is None or not self.at_hand:
            raise KeelwatchError("the black box is off, or on another computer")
        async with self._turn:
            paths = await asyncio.to_thread(around, self._state, alarm.epoch, alarm.seq)
            if output.suffix == ".zip":
                await asyncio.to_thread(_zip, paths, output)
            else:
                await _export(paths, alarm.seq, output)


def _zip(paths: list[Path], output: Path) -> None:
    with zipfile.ZipFile(output, "w", strict_timestamps=False) as archive:
        for path in paths:
            archive.write(path, path.name)


async def _export(paths: list[Path], seq: int, output: Path) -> None:
    """In a process of its own, so that it delays no alarm and leaves no memory behind."""
    for path in paths:
        output.with_name(path.name).symlink_to(path)
    command = [sys.executable, "-P", "-m", "keelwatch", "export", ".", "-o", output.name]
    child = await asyncio.create_subprocess_exec(
        *command,
        f"--alarm={seq}",
        f"--before={LEAD_UP}",
        cwd=output.parent,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
    )
    _, said = await child.communicate()
    if child.returncode:
        reason = said.decode(errors="replace").strip().rpartition("\n")[2]
        raise KeelwatchError(reason.removeprefix("keelwatch: ").removeprefix(".: ") or "it failed")
