"""Fixed features of each channel in a window: its shape, its spectrum and its envelope's spectrum.

Transforms are products with constant matrices, which every back end runs well at any length.
"""

import numpy as np
import torch
from torch import Tensor, nn

LEVEL, TREND, CURVE, NOISE = range(4)
SHAPE = 3
"""The first features, up to this one, follow the course of the signal. The rest are its texture."""

_FLOOR = 1e-4  # Power below this, in normalized units, counts as none.
_SEGMENT = 256  # Rows in one transform. Longer windows average several.
_ENVELOPE_FRAMES = 128
_CARRIERS = 4


class Features(nn.Module):
    """From `[B, C, T]` to `[B, C, size]`."""

    basis: Tensor
    line: Tensor

    def __init__(self, rows: int) -> None:
        super().__init__()
        polynomials = _polynomials(rows, SHAPE)
        _constant(self, "basis", polynomials / rows)
        _constant(self, "line", polynomials[:, :2].T)
        segment = min(rows, _SEGMENT)
        self.spectrum = Spectrum(rows, segment, _bands(segment, 6 if rows < 128 else 40))
        self.envelope = Envelope(rows) if rows >= 4 * _ENVELOPE_FRAMES else None
        self.size = SHAPE + 3 + self.spectrum.size + (self.envelope.size if self.envelope else 0)

    def forward(self, windows: Tensor) -> Tensor:
        course = windows @ self.basis
        rest = windows - course[..., :2] @ self.line
        square = rest * rest
        power = square.mean(-1, keepdim=True) + _FLOOR
        noise = (windows[..., 1:] - windows[..., :-1]).abs().mean(-1, keepdim=True)
        skew = (square * rest).mean(-1, keepdim=True) / (power * power.sqrt())
        kurtosis = (square * square).mean(-1, keepdim=True) / (power * power)
        positive = [noise + _FLOOR**0.5, kurtosis + 1, self.spectrum(rest) + _FLOOR]
        if self.envelope:
            positive.append(self.envelope(rest))
        return torch.cat([course, torch.cat(positive, -1).log(), skew], -1)


class Spectrum(nn.Module):
    """Band powers by Welch's method."""

    fourier: Tensor
    bands: Tensor

    def __init__(self, rows: int, segment: int, bands: np.ndarray) -> None:
        super().__init__()
        self.segments = Segments(rows, segment)
        _constant(self, "fourier", _fourier(segment))
        _constant(self, "bands", np.tile(bands, (2, 1)))
        self.size = bands.shape[1]

    def forward(self, signal: Tensor) -> Tensor:
        whole = self.segments.whole
        parts: Tensor = (signal if whole else self.segments(signal)) @ self.fourier
        power = parts * parts
        return (power if whole else power.mean(-2)) @ self.bands


class Envelope(nn.Module):
    """How the amplitude in each of a few carrier bands beats, as impacts in a bearing make it."""

    fourier: Tensor
    carriers: Tensor

    def __init__(self, rows: int) -> None:
        super().__init__()
        segment = 2 * min(rows // _ENVELOPE_FRAMES, _SEGMENT // 2)
        self.segments = Segments(rows, segment)
        edges = np.linspace(0, segment / 2, _CARRIERS + 2)
        _constant(self, "fourier", _fourier(segment))
        _constant(self, "carriers", np.tile(_triangles(edges, segment), (2, 1)))
        frames = self.segments.count
        span = min(frames, _SEGMENT)
        self.beats = Spectrum(frames, span, _bands(span, 14))
        self.size = _CARRIERS * self.beats.size

    def forward(self, signal: Tensor) -> Tensor:
        parts = self.segments(signal) @ self.fourier
        amplitude = ((parts * parts) @ self.carriers + _FLOOR).sqrt().transpose(-1, -2)
        depth = amplitude / amplitude.mean(-1, keepdim=True) - 1
        beats: Tensor = self.beats(depth).flatten(-2) + 1e-3
        return beats


class Segments(nn.Module):
    """Cuts the last axis into segments that overlap by half, keeping the newest rows."""

    def __init__(self, rows: int, segment: int) -> None:
        super().__init__()
        self.whole = rows == segment
        self.stride = segment // 2
        self.count = rows // self.stride - 1

    def forward(self, signal: Tensor) -> Tensor:
        used = signal[..., -(self.count + 1) * self.stride :]
        halves = used.unflatten(-1, (self.count + 1, self.stride))
        return torch.cat([halves[..., :-1, :], halves[..., 1:, :]], -1)


def _constant(module: nn.Module, name: str, values: np.ndarray) -> None:
    module.register_buffer(name, torch.tensor(values, dtype=torch.float32))


def _polynomials(rows: int, count: int) -> np.ndarray:
    """Orthogonal, with a mean square of one, and rising at the end."""
    basis, _ = np.linalg.qr(np.vander(np.linspace(-1, 1, rows), count, increasing=True))
    scaled: np.ndarray = basis * np.sign(basis[-1]) * np.sqrt(rows)
    return scaled


def _fourier(rows: int) -> np.ndarray:
    """Cosines, then sines, under a taper, scaled so that white noise keeps its power."""
    times = np.arange(rows)
    taper = np.sin(np.pi * (times + 0.5) / rows) * np.sqrt(2 / rows)
    phase = 2 * np.pi * np.outer(times, np.arange(rows // 2 + 1)) / rows
    waves: np.ndarray = np.hstack([np.cos(phase), np.sin(phase)]) * taper[:, None]
    return waves


def _bands(rows: int, most: int) -> np.ndarray:
    """Bands that widen with frequency, since a change of speed moves high tones furthest."""
    top = rows / 2
    count = max(min(most, rows // 5), 1)
    knee = max(top / 8, 2)
    edges = np.geomspace(knee, top + 1 + knee, count + 2) - knee
    return _triangles(edges, rows)


def _triangles(edges: np.ndarray, rows: int) -> np.ndarray:
    bins = np.arange(rows // 2 + 1)
    shapes = [np.interp(bins, edges[at : at + 3], (0, 1, 0)) for at in range(len(edges) - 2)]
    weights = np.stack(shapes, axis=1) + 1e-9
    normalized: np.ndarray = weights / weights.sum(axis=0)
    return normalized
