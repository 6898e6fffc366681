"""CURVE key pairs, in ZeroMQ's own certificate files."""

import os
import tempfile
from pathlib import Path

import zmq.auth
from zmq.utils import z85

from keelwatch.errors import KeelwatchError


def create_keys(name: Path) -> tuple[Path, Path]:
    """Write `NAME.key`, to hand out, and `NAME.key_secret`, which only its owner can read."""
    public, secret = (name.with_name(name.name + suffix) for suffix in (".key", ".key_secret"))
    if taken := [path for path in (public, secret) if path.exists()]:
        raise KeelwatchError(f"{taken[0]}: exists already; a key is never overwritten")
    if not name.parent.is_dir():
        raise KeelwatchError(f"{name.parent}: no such folder")
    # The scratch folder is private, so the secret is never readable by others, however briefly.
    with tempfile.TemporaryDirectory(dir=name.parent) as scratch:
        made = zmq.auth.create_certificates(scratch, name.name)
        for path, target, mode in zip(made, (public, secret), (0o644, 0o600), strict=True):
            Path(path).chmod(mode)
            Path(path).rename(target)
    return public, secret


def public_key(path: Path) -> bytes:
    return _load(path)[0]


def key_pair(path: Path) -> tuple[bytes, bytes]:
    public, secret = _load(path)
    if secret is None:
        raise KeelwatchError(f"{path}: holds no secret key; give the `.key_secret` file")
    return public, secret


def _load(path: Path) -> tuple[bytes, bytes | None]:
    if not os.access(path, os.R_OK):
        raise KeelwatchError(f"{path}: no such key file, or not readable by this user")
    try:
        public, secret = zmq.auth.load_certificate(path)
        if any(len(z85.decode(key)) != 32 for key in (public, secret or public)):
            raise ValueError
    except ValueError, KeyError, IndexError:
        raise KeelwatchError(f"{path}: not a key made by `keelwatch keygen`") from None
    return public, secret
