"""Checks on the end of each window, one channel at a time."""

from typing import Final

import numpy as np

from keelwatch.messages import Bools, Floats
from keelwatch.stages.arrays import tally, total
from keelwatch.stages.checks.check import Check, Seen
from keelwatch.stages.flags import Flag, Flags
from keelwatch.stages.window import Frames


def wrong_rate(frames: Frames) -> Floats:
    """The share of the window's expected samples that never came, give or take one."""
    expected = frames.plan.window / frames.plan.spacing
    lost: Floats = 1 - (frames.samples + 1) / expected
    return lost


def clipping(frames: Frames) -> Floats:
    """The share of samples at the top or bottom of a signal that also takes many other values."""
    span = frames.span
    # A reduction along a short last axis is slow, so a copy with that axis first pays for itself.
    across = np.moveaxis(span, -1, 0).copy("C" if len(span) > span.shape[-1] else "K")
    railed = (span == across.max(0)[..., None]) | (span == across.min(0)[..., None])
    # One arrival at a rail is only a value coming to rest, and two levels are a coarse sensor.
    arrivals = tally(railed[..., 1:] & ~railed[..., :-1])
    share: Floats = tally(railed) / frames.plan.span * (arrivals >= 3)
    return share


def noisy(frames: Frames) -> Floats:
    return frames.noise


def quiet(frames: Frames) -> Floats:
    return -frames.noise


def too_high(frames: Frames) -> Floats:
    return frames.level


def too_low(frames: Frames) -> Floats:
    return -frames.level


def _one_range_further(seen: Seen) -> Floats:
    return 2 * seen.most - seen.least


WINDOW_CHECKS: Final[dict[str, Check[Frames]]] = {
    "wrong_rate": Check(Flag.WRONG_RATE, wrong_rate, lambda seen: np.maximum(seen.most, 0.45)),
    "clipping": Check(Flag.CLIPPING, clipping, lambda seen: np.maximum(2 * seen.most, 0.4)),
    "noisy": Check(Flag.NOISY, noisy, lambda seen: 2.5 * seen.most),
    "quiet": Check(Flag.QUIET, quiet, lambda seen: seen.most / 4),
    "too_high": Check(Flag.UNUSUAL, too_high, _one_range_further, ("measured",)),
    "too_low": Check(Flag.UNUSUAL, too_low, _one_range_further, ("measured",)),
}


def flag_windows(frames: Frames) -> Flags:
    flags = np.zeros(frames.flags.shape, np.uint16)
    for name, check in WINDOW_CHECKS.items():
        limit = frames.plan.limits[name]
        if np.isfinite(limit).any():
            flags |= check.flag.where(check.measure(frames) > limit)
    judged: Flags = flags * (frames.cells >= frames.plan.span)[:, None]
    return judged


def stillness(frames: Frames) -> tuple[Bools, Bools]:
    """At each step, whether the machine is at rest, and which channels have stopped dead.

    At rest, most channels calm down together, but a live sensor still flickers.
    """
    plan = frames.plan
    moves = frames.moves[..., -max(plan.span // 3, 3) :]
    recent = total(moves) / moves.shape[-1]
    usually_lively = np.isfinite(plan.limits["quiet"]) & (plan.limits["quiet"] < 0)
    calm = usually_lively & (-recent > plan.limits["quiet"])
    idle = (2 * calm.sum(axis=1) > usually_lively.sum()) & (calm & (recent > 0)).any(axis=1)
    return idle, recent == 0
