"""Writes the black box. A failing disk stops the recording, never the caller."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Final

from keelwatch.config.service import RecordingSettings
from keelwatch.messages import SECOND, Block, Scores
from keelwatch.storage import recording
from keelwatch.storage.archive import Archive
from keelwatch.storage.recording import Header, Record

SEGMENT_TIME: Final = 120 * SECOND
SEGMENT_BYTES: Final = 64 << 20
BUFFER_BYTES: Final = 1 << 20
RECORD_BYTES: Final = 500
"""Roughly what a record takes beside its values."""
RETRY_TIME: Final = 5 * SECOND


class Recorder:
    """The caller asks whether a segment is `due`, and if so, `begin`s one with a fresh header."""

    def __init__(self, folder: Path, settings: RecordingSettings) -> None:
        self.settings = settings
        self.trouble = ""
        self._folder = folder
        self._archive: Archive | None = None
        self._file: BinaryIO | None = None
        self._buffer: list[Record] = []
        self._buffered = self._written = self._keep_until = 0
        self._began: int | None = None

    def due(self, now: int) -> bool:
        if self._began is None:
            return self.settings.enabled
        if self._file is None:
            return now - self._began >= RETRY_TIME
        return now - self._began >= SEGMENT_TIME or self._written >= self._segment_bytes

    def begin(self, header: Header, bundles: Mapping[str, Path], now: int) -> None:
        self.close()
        self._began, self._written = now, 0
        with self._guard():
            self._archive = archive = self._archive or Archive(self._folder)
            # A segment ends a little past its size, so room is made for two.
            if not archive.trim(self._quota, self._floor, room=2 * self._segment_bytes):
                raise OSError(f"less than {self.settings.min_free_mb:g} MB is free")
            self._file = archive.add(bundles).open("xb")
            try:
                self._put(recording.frame(header))
            except OSError:
                archive.withdraw()  # Or each attempt would leave an empty file.
                raise
            self._sync_folder()
            if archive.last <= self._keep_until:
                archive.keep([archive.last])

    def write(self, record: Record) -> None:
        if self._file is not None:
            # Encoded later and all together, which costs a fraction of doing each on waking.
            self._buffer.append(record)
            values = record.values if isinstance(record, Block | Scores) else None
            self._buffered += RECORD_BYTES + (0 if values is None else values.nbytes)
            if self._buffered >= min(BUFFER_BYTES, self._segment_bytes):
                self.flush()

    def flush(self) -> None:
        """After this, what was written survives a crash of the process."""
        if self._buffer:
            with self._guard():
                records, self._buffer, self._buffered = self._buffer, [], 0
                self._put(recording.frame(records))

    def sync(self) -> None:
        """After this, what was written survives a power cut."""
        self.flush()
        if self._file is not None:
            with self._guard():
                os.fdatasync(self._file.fileno())
                if not os.fstat(self._file.fileno()).st_nlink:
                    self._began = None  # Someone deleted it.
                    self._archive = None
                disk = os.fstatvfs(self._file.fileno())
                if disk.f_bavail * disk.f_frsize < self._floor:
                    self._began = None

    def mark_incident(self) -> None:
        """Keep this segment longest, along with the one before and the one after."""
        if self._archive is not None:
            self._keep_until = self._archive.last + 1
            with self._guard():
                self._archive.keep([self._archive.last - 1, self._archive.last])

    def close(self) -> None:
        """End the segment, so that another is due."""
        self.sync()
        self._drop_file()
        self._began, self.trouble = None, ""

    @property
    def _quota(self) -> int:
        return round(self.settings.quota_mb * 1e6)

    @property
    def _floor(self) -> int:
        return round(self.settings.min_free_mb * 1e6)

    @property
    def _segment_bytes(self) -> int:
        return min(SEGMENT_BYTES, self._quota // 32)

    def _put(self, data: bytes) -> None:
        if self._file is not None:
            self._written += len(data)
            if self._archive is not None:
                self._archive.grow(len(data))
            self._file.write(data)
            self._file.flush()

    def _sync_folder(self) -> None:
        """A new file's name is not safe from a power cut until its folder is synced."""
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.trouble = f"{self._folder}: {error.strerror or error}"
            self._drop_file()
            if isinstance(error, FileNotFoundError | FileExistsError):
                self._archive = None  # The folder was changed by hand, so read it again.

    def _drop_file(self) -> None:
        if self._file is not None:
            with suppress(OSError):
                self._file.close()
        self._file, self._buffer, self._buffered = None, [], 0
