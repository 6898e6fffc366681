"""The shipped `haizhe` model beside aeon's MiniRocket and beside AE-DRSN in eager PyTorch.

MiniRocket is judged on the folds of `benchmarks.diagnosis.haizhe`, and sees each dive whole.
"""

import time

import numpy as np

from benchmarks.diagnosis.common import header, percent, row
from benchmarks.diagnosis.haizhe import SEEDS
from benchmarks.methods.ae_drsn import dives, whole
from benchmarks.networks import eager, median_seconds
from benchmarks.speed.common import HAIZHE, ask_peer
from keelwatch.inference.backends import open_scorers, shape_of
from keelwatch.messages import SECOND
from keelwatch.networks.registry import build
from keelwatch.training.folds import split


def folds(seed: int) -> list[int]:
    tests = [{take.name for take in test} for _, test in split(dives(), 5, seed, 3 * SECOND)]
    return [next(n for n, test in enumerate(tests) if take.name in test) for take in dives()]


def main() -> None:
    ours, every = open_scorers(HAIZHE)["vehicle"], whole(dives())
    windows = every.values[..., -ours.spec.window :]
    windows = (windows - windows.mean((0, 2), keepdims=True)) / windows.std((0, 2), keepdims=True)
    assigned = np.array([folds(seed) for seed in SEEDS])
    peer = ask_peer(
        "minirocket", dives=every.values, labels=every.labels, folds=assigned, windows=windows
    )
    paper = eager(build("ae-drsn", shape_of(ours.spec), {}).eval(), "cpu")
    header("Batch", "Default, microseconds a window", "Times MiniRocket", "Times eager AE-DRSN")
    for batch in (1, 32):
        inputs = windows[:batch], np.ones((batch, windows.shape[1]), np.float32)
        fast, slow = np.divide(median_seconds([ours, paper], inputs, time.thread_time), batch)
        rocket = peer["seconds"][str(batch)]
        row(batch, f"{fast * 1e6:.0f}", f"{rocket / fast:.0f}", f"{slow / fast:.0f}")
    print(f"\nMiniRocket is right for {percent(peer['accuracy'])} of dives.")


if __name__ == "__main__":
    main()
