"""What every message on a socket has in common: msgpack, a version, and strict decoding."""

from typing import Any, Final

import msgspec

from keelwatch.errors import KeelwatchError

VERSION: Final = 1

encode = msgspec.msgpack.encode


class BadFrame(KeelwatchError):
    """A message that cannot be used. The text says why, and which field is at fault."""


class _Versioned(msgspec.Struct):
    version: int = VERSION


class Decoder[T]:
    def __init__(self, kind: Any) -> None:
        self._version = msgspec.msgpack.Decoder(_Versioned)
        self._message: msgspec.msgpack.Decoder[T] = msgspec.msgpack.Decoder(kind)

    def __call__(self, frame: bytes) -> T:
        try:
            # First, so that a newer format is named as such and not as a heap of bad fields.
            if (version := self._version.decode(frame).version) != VERSION:
                raise BadFrame(f"format version {version}, where this Keelwatch reads {VERSION}")
            return self._message.decode(frame)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise BadFrame(f"{error}"[:200]) from None
        except RecursionError:
            raise BadFrame("nested too deeply") from None
