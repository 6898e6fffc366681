"""The CUDA back end beside eager PyTorch on the same GPU, from NumPy in to NumPy out.

    PYTHONPATH=daemon python -m benchmarks.gpu

It needs only torch, on Python 3.12 or later. Weights are untrained, which changes no timing.
"""

import copy
import time

import numpy as np
import torch

from benchmarks.networks import cases, eager, median_seconds, windows
from keelwatch.inference.torch_backend import CudaRunner, TorchRunner


def main() -> None:
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    print("| Network | Window | Batch | Keelwatch, ms | Eager, ms | Ratio | Error against CPU |")
    print("|---|---|---|---|---|---|---|")
    for arch, shape, network in cases():
        ours, plain = CudaRunner(network, shape), eager(copy.deepcopy(network), "cuda")
        for batch in (1, 256):
            inputs = windows(shape, batch)
            expected = TorchRunner(network, shape)(*inputs)
            error = np.abs(ours(*inputs) - expected).max() / np.abs(expected).max(initial=1.0)
            fast, slow = median_seconds([ours, plain], inputs, time.perf_counter)
            print(
                f"| {arch} | {shape.channels} x {shape.rows} | {batch} | {fast * 1e3:.3f} "
                f"| {slow * 1e3:.3f} | {slow / fast:.1f} | {error:.0e} |"
            )


if __name__ == "__main__":
    main()
