"""The five papers' networks on one core: a bundle beside eager PyTorch and a plain ONNX export.

    python -m benchmarks.speed.networks [ARCH ...]

Each network is trained briefly, since export chooses int8 by its answers. All three contenders take
NumPy in and give NumPy out on one thread, and take turns. A time is the median CPU time of a call.
Accuracy is on recordings that neither training nor export has seen.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch

from benchmarks.diagnosis.common import header, row, shipped, takes_of
from benchmarks.methods.costs import spec_of
from benchmarks.methods.data import DRIVE_END, FAN_END, boards, cwru
from benchmarks.methods.windows import Task, Windows, cut
from benchmarks.networks import Score, eager, median_seconds
from benchmarks.recordings import data
from keelwatch.inference.backends import open_scorer
from keelwatch.inference.bundle import Bundle, agree
from keelwatch.training.dataset import Recording
from keelwatch.training.export import quiet, write_bundle

BATCHES = (1, 32)


def dives(rows: int) -> tuple[Windows, Windows]:
    recipe, paths = shipped("haizhe"), sorted(data("haizhe").glob("*/*.csv"))
    takes = takes_of((Recording(path, path.parent.name) for path in paths), recipe)
    channels = list(recipe.pipeline.channels)
    training = [take for number, take in enumerate(takes) if number % 3]
    return cut(training, channels, rows, hop=5), cut(takes[::3], channels, rows, hop=5)


def supply(rows: int) -> tuple[Windows, Windows]:
    return boards(range(10), rows, 8), boards(range(10, 20), rows, 8)


def bearings(rows: int, *channels: str) -> tuple[Windows, Windows]:
    windows = cut(cwru(), channels, rows, count=100)
    return windows[windows.groups != "3"], windows[windows.groups == "3"]


class Case(NamedTuple):
    arch: str
    data: str
    windows: Callable[[], tuple[Windows, Windows]]
    epochs: int
    kind: str = "measured"


CASES = (
    Case("ae-drsn", "Simulated supply", lambda: supply(296), 6),
    Case("ae-drsn", "HaiZhe", lambda: dives(60), 12),
    Case("se-sdctnet", "CWRU", lambda: bearings(1024, DRIVE_END), 10, "vibration"),
    Case("as-lslf", "CWRU", lambda: bearings(2048, DRIVE_END, FAN_END), 4, "vibration"),
    Case("hgan-gcn", "CWRU", lambda: bearings(1024, DRIVE_END), 4, "vibration"),
    Case("haamtcn", "Simulated supply", lambda: supply(256), 6),
)


def plain_export(network: torch.nn.Module, inputs: tuple) -> Score:
    """What torch's exporter gives, on ONNX Runtime with its defaults but for the threads."""
    import onnxruntime  # After Keelwatch, which turns its telemetry off.

    batch = {0: torch.export.Dim("batch")}
    tensors = tuple(map(torch.from_numpy, inputs))
    with quiet():
        program = torch.onnx.export(network, tensors, dynamic_shapes=(batch, batch), verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString(), options)
    names = [each.name for each in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))[0]


def measure(case: Case, task: Task, network: torch.nn.Module, unseen: Windows) -> Iterator[tuple]:
    spec, test = spec_of(case.arch, network), task.examples(unseen)
    with tempfile.TemporaryDirectory() as folder:
        write_bundle(folder, spec, network, "", task.training)
        bundle = Bundle.load(folder)
        ours, int8 = open_scorer(bundle), bundle.int8
    plain = plain_export(network, (test.values[:2], test.trusted[:2]))
    expected, scores = task.scores(network, unseen), ours(test.values, test.trusted)
    assert agree(spec, plain(test.values[:32], test.trusted[:32]), expected[:32])
    assert int8 or agree(spec, scores, expected)
    said, right = (spec.split(each)[0].argmax(1) for each in (scores, expected))
    shares = said == test.labels, right == test.labels, said == right
    for batch in BATCHES:
        inputs = test.values[:batch], test.trusted[:batch]
        contenders = [ours, eager(network, "cpu"), plain]
        fast, *others = median_seconds(contenders, inputs, time.thread_time)
        yield (
            *(case.arch, case.data, f"{task.shape.channels} x {task.shape.rows:,}"),
            *("int8" if int8 else "float32", batch, f"{fast / batch * 1000:.3f}"),
            *(f"{each / fast:.1f}" for each in others),
            *(f"{each.mean():.1%}" for each in shares),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archs", nargs="*", choices=sorted({case.arch for case in CASES}))
    archs = parser.parse_args().archs
    header(
        *("Network", "Data", "Window", "Convolutions", "Batch", "ms a window"),
        *("Times eager", "Times plain ONNX", "Accuracy", "Eager's", "Same class"),
    )
    for case in CASES:
        if case.arch in archs or not archs:
            training, unseen = case.windows()
            task = Task(training, case.kind)
            for cells in measure(case, task, task.fit(case.arch, 0, case.epochs), unseen):
                row(*cells)


if __name__ == "__main__":
    main()
