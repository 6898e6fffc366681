"""Gain errors, offsets and drift: one channel departing from what the others predict of it.

A failing machine breaks relations too, so a channel is blamed only if leaving it out makes all
the rest agree again.
"""

from functools import lru_cache
from typing import Final, NamedTuple

import numpy as np

from keelwatch.config.model import Relations
from keelwatch.messages import Bools, Floats, Ints
from keelwatch.stages.flags import Flag, Flags
from keelwatch.stages.normalize import BOUND, Normalizer
from keelwatch.stages.window import Frames

LEVEL, TREND, NOISE = range(3)
SUMMARIES: Final = 3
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

    @property
    def departures(self) -> Floats:
        """In deviations: of the level either way, and of the noise downwards.

        More noise is what a failing machine gives, so it is never held against the sensor here.
        """
        scaled = self.values / self.deviation
        return np.stack((np.abs(scaled[..., LEVEL]), -scaled[..., NOISE]), axis=-1)


class Predictor:
    """Predicts each channel from whichever others are usable."""

    def __init__(self, mean: Floats, covariance: Floats) -> None:
        self._mean, self._covariance = mean, covariance
        self._solve = lru_cache(maxsize=32)(self._solve_for)

    def residuals(self, summaries: Floats, usable: Bools) -> Residuals:
        away = summaries.reshape(len(summaries), -1) - self._mean
        values, deviation = np.zeros_like(summaries), np.ones_like(summaries)
        surprise = np.zeros(usable.shape)
        patterns = [row.tobytes() for row in usable]
        for pattern in set(patterns):
            steps = [step for step, each in enumerate(patterns) if each == pattern]
            precision, spread = self._solve(pattern)
            pull = (away[steps] @ precision).reshape(len(steps), -1, SUMMARIES)
            values[steps] = np.einsum("cij,scj->sci", spread, pull)
            deviation[steps] = np.sqrt(np.diagonal(spread, axis1=1, axis2=2))
            surprise[steps] = (values[steps] * pull).sum(axis=-1)
        return Residuals(values, deviation, surprise)

    def _solve_for(self, pattern: bytes) -> tuple[Floats, Floats]:
        """The precision over the usable channels, and each one's covariance given the rest."""
        usable = np.frombuffer(pattern, np.bool_)
        kept = np.ix_(*[np.repeat(usable, SUMMARIES)] * 2)
        precision = np.zeros_like(self._covariance)
        precision[kept] = np.linalg.inv(self._covariance[kept])
        channels = np.arange(len(usable))
        own = precision.reshape(len(usable), SUMMARIES, -1, SUMMARIES)[channels, :, channels]
        return precision, np.linalg.inv(np.where(usable[:, None, None], own, np.eye(SUMMARIES)))


class Blame(NamedTuple):
    """Steps by the model's channels."""

    blamed: Bools
    strain: Floats
    """The larger departure, as a share of its limit."""
    scaled: Bools
    """Whether the noise has changed in step with the level, as it does under a gain error."""
    expected: Floats
    tolerance: Floats

    def flags(self, crept: Bools) -> Flags:
        kind = np.where(self.scaled, Flag.GAIN, np.where(crept, Flag.DRIFT, Flag.OFFSET))
        flags: Flags = (kind * self.blamed).astype(np.uint16)
        return flags


class RelationCheck:
    def __init__(self, relations: Relations, normalizer: Normalizer) -> None:
        self._normalizer = normalizer
        self._floor, self._limits = np.array(relations.noise_floor), np.array(relations.limits)
        self._predictor = Predictor(np.array(relations.mean), np.array(relations.covariance))

    def __call__(self, frames: Frames, usable: Bools) -> Blame:
        summaries = summarize(frames, self._normalizer, self._floor)
        residuals = self._predictor.residuals(summaries, usable)
        strain = self._strain(residuals)
        scale, level = self._normalizer.scale, frames.level[:, : usable.shape[1]]
        expected = level - residuals.values[..., LEVEL] * scale
        tolerance = self._limits[:, 0] * residuals.deviation[..., LEVEL] * scale
        blamed = np.zeros_like(usable)
        if len(steps := np.flatnonzero((strain > 1).any(axis=1))):
            suspects = residuals.surprise[steps].argmax(axis=1)
            alone = self._alone(frames, summaries[steps], usable[steps], suspects)
            blamed[steps, suspects] = alone & (strain[steps, suspects] > 1)
        return Blame(blamed, strain, _scaled(residuals, level, expected), expected, tolerance)

    def _strain(self, residuals: Residuals) -> Floats:
        strain: Floats = (residuals.departures / self._limits).max(axis=-1)
        return strain

    def _alone(self, frames: Frames, summaries: Floats, usable: Bools, suspects: Ints) -> Bools:
        plan, inputs = frames.plan, usable.shape[1]
        rest = usable & ~plan.twins[suspects, :inputs]
        agree = (self._strain(self._predictor.residuals(summaries, rest)) <= 1).all(axis=1)
        exempt = plan.command | ["relations" in each.skip for each in plan.declared]
        alone: Bools = agree & (rest.sum(axis=1) >= _WITNESSES) & ~exempt[suspects]
        return alone


def _scaled(residuals: Residuals, level: Floats, expected: Floats) -> Bools:
    noise = residuals.values[..., NOISE]
    moved = np.abs(noise) > 2 * residuals.deviation[..., NOISE]
    scaled: Bools = moved & ((np.abs(level) - np.abs(expected)) * noise > 0)
    return scaled | (residuals.departures[..., 1] > residuals.departures[..., 0])
