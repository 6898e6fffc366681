"""Gain errors, offsets and drift: one channel departing from what the others predict of it.

A failing machine breaks relations too, so a channel is blamed only if leaving it out makes all
the rest agree again.
"""

from functools import lru_cache
from typing import Final, NamedTuple

import numpy as np

from keelwatch.config.model import ModelSpec
from keelwatch.messages import Bools, Floats, Ints
from keelwatch.stages.arrays import total
from keelwatch.stages.checks.windows import wrong_rate
from keelwatch.stages.flags import Flag, Flags
from keelwatch.stages.normalize import BOUND, Normalizer
from keelwatch.stages.window import Frames

LEVEL, TREND, NOISE = range(3)
SUMMARIES: Final = 3
_LEAST_GAIN_ERROR = 0.25  # A smaller one is as likely to be the misfit of a straight line.
_RIVAL = 0.6  # Of the most surprising channel's surprise.
_WITNESSES = 2  # Other sensors that it takes to outvote one.


def summarize(frames: Frames, normalizer: Normalizer, noise_floor: Floats) -> Floats:
    """Steps by the model's channels by summaries."""
    inputs, scale = len(noise_floor), normalizer.scale
    noise = np.log(frames.noise[:, :inputs] / scale + noise_floor)
    parts = normalizer.levels(frames.level), frames.trend[:, :inputs] / scale, noise
    summaries: Floats = np.clip(np.stack(parts, axis=-1), -BOUND, BOUND)
    return summaries


class Residuals(NamedTuple):
    """Each channel's summaries less their prediction from the other channels."""

    values: Floats
    deviation: Floats
    surprise: Floats
    """For each channel, the fall in squared Mahalanobis distance if it were left out."""
    gain: Floats
    """In deviations, how far level, trend and noise have grown together, as with a gain error."""

    @property
    def departures(self) -> Floats:
        """In deviations: of the level either way, and of the gain downwards.

        Shaking harder is what a failing machine does, so it is not held against the sensor here.
        """
        return np.stack((np.abs(self.values / self.deviation)[..., LEVEL], -self.gain), axis=-1)


class Predictor:
    """Predicts each channel from whichever others are usable."""

    def __init__(self, mean: Floats, covariance: Floats, spec: ModelSpec) -> None:
        self._mean, self._covariance = mean, covariance
        self._zero = np.array([-(each.center or 0) / each.scale for each in spec.inputs])
        self._solve = lru_cache(maxsize=32)(self._solve_for)

    def residuals(self, summaries: Floats, usable: Bools) -> Residuals:
        patterns: dict[bytes, list[int]] = {}
        for step, row in enumerate(usable):
            patterns.setdefault(row.tobytes(), []).append(step)
        parts = [self._residuals(summaries[steps], each) for each, steps in patterns.items()]
        if len(parts) == 1:
            return parts[0]
        order = np.concatenate(list(patterns.values())).argsort()
        return Residuals(*(np.concatenate(each)[order] for each in zip(*parts, strict=True)))

    def _residuals(self, summaries: Floats, pattern: bytes) -> Residuals:
        precision, own, spread = self._solve(pattern)
        away = summaries.reshape(len(summaries), -1) - self._mean
        pull = (away @ precision).reshape(summaries.shape)
        values = (pull.swapaxes(0, 1) @ spread).swapaxes(0, 1)
        # The way that a change of gain would move the predicted summaries.
        way = summaries - values
        way[..., LEVEL] -= self._zero
        way[..., NOISE] = 1
        weight, along = total((way.swapaxes(0, 1) @ own).swapaxes(0, 1) * way), total(way * pull)
        gain = along / np.sqrt(weight) * (np.abs(along) > _LEAST_GAIN_ERROR * weight)
        deviation = np.sqrt(spread.diagonal(axis1=1, axis2=2))[None].repeat(len(values), axis=0)
        return Residuals(values, deviation, total(values * pull), gain)

    def _solve_for(self, pattern: bytes) -> tuple[Floats, Floats, Floats]:
        """The precision of the usable channels; and of each given the rest, with its inverse."""
        usable = np.frombuffer(pattern, np.bool_)
        kept = np.ix_(*[np.repeat(usable, SUMMARIES)] * 2)
        precision = np.zeros_like(self._covariance)
        precision[kept] = np.linalg.inv(self._covariance[kept])
        channels = np.arange(len(usable))
        own = precision.reshape(len(usable), SUMMARIES, -1, SUMMARIES)[channels, :, channels]
        own = np.where(usable[:, None, None], own, np.eye(SUMMARIES))
        return precision, own, np.linalg.inv(own)


class Blame(NamedTuple):
    """Steps by the model's channels."""

    blamed: Bools
    entangled: Bools
    """Nearly as suspect: with two channels at odds, the blame may be on the wrong one."""
    strain: Floats
    """The larger departure, as a share of its limit."""
    scaled: Bools
    """Whether the noise has changed in step with the level, as it does under a gain error."""
    expected: Floats
    tolerance: Floats

    def flags(self, crept: Bools) -> Flags:
        """For the blamed and the entangled alike."""
        kind = np.where(self.scaled, Flag.GAIN, np.where(crept, Flag.DRIFT, Flag.OFFSET))
        flags: Flags = (kind * (self.blamed | self.entangled)).astype(np.uint16)
        return flags


class RelationCheck:
    def __init__(self, spec: ModelSpec, normalizer: Normalizer) -> None:
        relations = spec.relations
        assert relations
        self._normalizer = normalizer
        self._floor, self._limits = np.array(relations.noise_floor), np.array(relations.limits)
        self._predictor = Predictor(np.array(relations.mean), np.array(relations.covariance), spec)

    def __call__(self, frames: Frames, usable: Bools) -> Blame:
        summaries = summarize(frames, self._normalizer, self._floor)
        residuals = self._predictor.residuals(summaries, usable)
        # A span with samples missing tells less than those that the limits were learned on.
        present = np.clip(1 - wrong_rate(frames)[:, : usable.shape[1]], 0, 1)
        strain = self._strain(residuals) * np.sqrt(present)
        scale, level = self._normalizer.scale, frames.level[:, : usable.shape[1]]
        expected = level - residuals.values[..., LEVEL] * scale
        tolerance = self._limits[:, 0] * residuals.deviation[..., LEVEL] * scale
        blamed = np.zeros(usable.shape, np.bool_)
        suspects = residuals.surprise.argmax(axis=1)
        steps = (strain[np.arange(len(strain)), suspects] > 1).nonzero()[0]
        if not len(steps):
            return Blame(blamed, blamed, strain, blamed, expected, tolerance)
        suspects = suspects[steps]
        blamed[steps, suspects] = self._alone(frames, summaries[steps], usable[steps], suspects)
        rival = residuals.surprise > _RIVAL * residuals.surprise.max(axis=1, keepdims=True)
        entangled = blamed.any(axis=1, keepdims=True) & rival & ~blamed
        return Blame(blamed, entangled, strain, _scaled(residuals), expected, tolerance)

    def _strain(self, residuals: Residuals) -> Floats:
        shares = residuals.departures / self._limits
        strain: Floats = np.maximum(shares[..., 0], shares[..., 1])
        return strain

    def _alone(self, frames: Frames, summaries: Floats, usable: Bools, suspects: Ints) -> Bools:
        plan, inputs = frames.plan, usable.shape[1]
        rest = usable & ~plan.twins[suspects, :inputs]
        agree = (self._strain(self._predictor.residuals(summaries, rest)) <= 1).all(axis=1)
        exempt = plan.command | ["relations" in each.skip for each in plan.declared]
        alone: Bools = agree & (rest.sum(axis=1) >= _WITNESSES) & ~exempt[suspects]
        return alone


def _scaled(residuals: Residuals) -> Bools:
    """Whether a gain error fits: the noise has followed the level, or the level has stayed put."""
    level, _, noise = np.moveaxis(residuals.values / residuals.deviation, -1, 0)
    scaled: Bools = (noise * np.sign(residuals.gain) > 1.5) | (
        np.abs(residuals.gain) > 1.1 * np.abs(level)
    )
    return scaled
