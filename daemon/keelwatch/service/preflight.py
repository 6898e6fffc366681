"""What can be found out about a service before it runs, without changing anything."""

import os
import shutil
import socket
import time
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct

from keelwatch.config.alarms import matches
from keelwatch.engine.handover import alarm_ids
from keelwatch.errors import KeelwatchError
from keelwatch.service.setup import Setup
from keelwatch.stages.plan import Plan
from keelwatch.storage import journal, recording
from keelwatch.transport.addresses import SOCKETS, runtime_directory
from keelwatch.transport.client import Client, NoAnswer


class Result(Struct, frozen=True):
    outcome: Literal["ok", "warn", "fail"]
    subject: str
    detail: str


def preflight(load: Callable[[], Setup], state: Path) -> Iterator[Result]:
    try:
        setup = load()
    except KeelwatchError as error:
        yield Result("fail", "pipeline", str(error))
        return
    yield Result("ok", "pipeline", f"{setup.name}: {len(setup.pipeline.channels)} channels")
    for check in (_models, _policies, _storage, _sockets):
        try:
            yield from check(setup, state)
        except (KeelwatchError, OSError) as error:
            yield Result("fail", check.__name__.lstrip("_"), str(error))


def _models(setup: Setup, _: Path) -> Iterator[Result]:
    """Loading has already checked each bundle's hashes and its reference output."""
    for name, scorer in setup.scorers.items():
        spec = scorer.spec
        values = np.zeros((1, len(spec.inputs), spec.window), np.float32)
        costs = []
        for _attempt in range(3):
            start = time.perf_counter()
            scorer(values, np.ones(values.shape[:2], np.float32))
            costs.append(time.perf_counter() - start)
        hop = spec.hop / spec.rate
        text = (
            f"{name}: {setup.bundles[name].path} on {scorer.device} takes "
            f"{min(costs) * 1e3:.1f} ms for a window, and has {hop * 1e3:.0f} ms"
        )
        yield Result("ok" if min(costs) < hop else "warn", "models", text)
        if scorer.fallback:
            yield Result("warn", "models", f"{name} runs on the CPU, since {scorer.fallback}")


def _policies(setup: Setup, _: Path) -> Iterator[Result]:
    """A misspelt id would leave an alarm without its priority, and no one the wiser."""
    pipeline = setup.pipeline
    plans = (Plan(pipeline, name, setup.models.get(name)) for name in pipeline.monitors)
    ids = [alarm_id for plan in plans for alarm_id in alarm_ids(plan)]
    causes = [cause for each in pipeline.alarms.values() for cause in each.suppressed_by or ()]
    for pattern in dict.fromkeys([*pipeline.alarms, *causes]):
        # The names of sources, and of the service's troubles with them, are known only live.
        open_ended = pattern.startswith(("source/", "system/", "*"))
        if not open_ended and not any(matches(alarm_id, pattern) for alarm_id in ids):
            hint = "".join(f"; did you mean `{id_}`?" for id_ in get_close_matches(pattern, ids, 1))
            yield Result("warn", "policies", f"no alarm can have the id `{pattern}`{hint}")


def _storage(setup: Setup, state: Path) -> Iterator[Result]:
    nearest = next(path for path in (state, *state.parents) if path.exists())
    if not nearest.is_dir():
        raise KeelwatchError(f"{nearest}: the state directory cannot be a file, or inside one")
    for path in (nearest, state / journal.FILE, state / recording.FOLDER):
        if path.exists() and not os.access(path, os.R_OK | os.W_OK):
            raise KeelwatchError(f"{path}: this user cannot write here")
    if damage := journal.inspect(state):
        yield Result("warn", "storage", f"{damage}; the service will set it aside")
    settings = setup.pipeline.service.recording
    free = shutil.disk_usage(nearest).free / 1e6
    held = sum(path.stat().st_size for path in (state / recording.FOLDER).glob("*")) / 1e6
    room = free + held - settings.min_free_mb
    text = f"{state}: {free:,.0f} MB free"
    if settings.enabled and room < settings.quota_mb:
        text += f", which leaves {max(room, 0):,.0f} MB of the {settings.quota_mb:,.0f} MB quota"
        yield Result("warn" if room > 0 else "fail", "storage", text)
    else:
        yield Result("ok", "storage", text)


def _sockets(setup: Setup, state: Path) -> Iterator[Result]:
    try:
        running = Client(state, timeout=1.0).snapshot()
    except NoAnswer:
        pass
    else:
        yield Result("ok", "sockets", f"a service is running there, with {running.pipeline}")
        return
    folder = runtime_directory(state)
    if not folder.is_relative_to("/run") and not os.access(folder.parent, os.W_OK):
        raise KeelwatchError(f"{folder}: this user cannot make the folder for the sockets")
    yield Result("ok", "sockets", f"in {folder}")
    if setup.access.address is not None:
        yield from _tcp(setup, *setup.access.address)


def _tcp(setup: Setup, host: str, port: int) -> Iterator[Result]:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for offset in range(len(SOCKETS)):
        socket.create_server((host, port + offset), family=family).close()
    text = f"{host}, ports {port} to {port + len(SOCKETS) - 1}"
    key = setup.access.secret_file
    if key is None:
        yield Result("warn", "sockets", f"{text}: with no key, open to every user of this computer")
    elif key.stat().st_mode & 0o007:
        yield Result("fail", "sockets", f"{key}: any user can read this secret; `chmod o= ` it")
    else:
        yield Result("ok", "sockets", f"{text}, with CURVE")
