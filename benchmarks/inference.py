"""Windows a second on one core: the CPU back end beside eager PyTorch.

    python -m benchmarks.inference

Times are CPU time. Weights are untrained, which changes no timing.
"""

import tempfile
import time

import torch
from msgspec import convert

from benchmarks.networks import cases, eager, median_seconds, windows
from keelwatch.config.model import ModelInput, ModelSpec
from keelwatch.inference.backends import Scorer, open_scorer
from keelwatch.inference.bundle import Bundle, agree
from keelwatch.networks.base import Shape
from keelwatch.training.export import write_bundle


def deployed(arch: str, shape: Shape, network: torch.nn.Module) -> Scorer:
    inputs = [{"name": f"c{i}", "kind": kind} for i, kind in enumerate(shape.kinds)]
    spec = ModelSpec(
        arch=arch,
        rate=20.0,
        window=shape.rows,
        hop=5,
        inputs=convert(inputs, tuple[ModelInput, ...]),
        labels=tuple(f"class{i}" for i in range(shape.classes)),
    )
    with tempfile.TemporaryDirectory() as folder:
        write_bundle(f"{folder}/bundle", spec, network, card="")
        return open_scorer(Bundle.load(f"{folder}/bundle"))


def main() -> None:
    torch.set_num_threads(1)
    print("| Network | Window | Batch | Keelwatch, windows/s | Eager, windows/s | Ratio |")
    print("|---|---|---|---|---|---|")
    for arch, shape, network in cases():
        ours, plain = deployed(arch, shape, network), eager(network, "cpu")
        for batch in (1, 32):
            inputs = windows(shape, batch)
            assert agree(ours.spec, ours(*inputs), plain(*inputs))
            fast, slow = median_seconds([ours, plain], inputs, time.process_time)
            print(
                f"| {arch} | {shape.channels} x {shape.rows} | {batch} | {batch / fast:,.0f} "
                f"| {batch / slow:,.0f} | {slow / fast:.1f} |"
            )


if __name__ == "__main__":
    main()
