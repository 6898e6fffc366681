"""The AE-DRSN paper's deployment, done plainly, as the service's baseline.

    python -m benchmarks.speed.plain_service BUNDLE FOLDER

A message for each sample, a deque for each vehicle, NumPy interpolation and eager PyTorch. It has
no sensor checks, journal or black box.
"""

import sys
from collections import defaultdict, deque
from pathlib import Path

import msgpack
import numpy as np
import torch
import zmq

from keelwatch.inference.backends import load_network
from keelwatch.inference.bundle import Bundle


@torch.inference_mode()
def serve(bundle: Bundle, folder: Path) -> None:
    spec, network = bundle.spec, load_network(bundle)
    heading = np.array([each.center is None for each in spec.inputs])
    center = np.array([each.center or 0 for each in spec.inputs])
    scale = np.array([each.scale for each in spec.inputs])
    places, trusted = np.arange(spec.window), torch.ones(1, len(scale))
    history, counts = defaultdict(lambda: deque(maxlen=spec.window)), defaultdict(int)
    samples, verdicts = zmq.Context().socket(zmq.PULL), zmq.Context().socket(zmq.PUSH)
    samples.bind(f"ipc://{folder}/samples")
    verdicts.bind(f"ipc://{folder}/verdicts")
    print("ready", flush=True)
    while True:
        source, values = msgpack.unpackb(samples.recv())
        history[source].append(values)
        counts[source] += 1
        if counts[source] < spec.window or counts[source] % spec.hop:
            continue
        window = np.array(history[source]).T
        for channel in np.flatnonzero(np.isnan(window).any(axis=1)):
            known = ~np.isnan(window[channel])
            window[channel] = np.interp(places, places[known], window[channel, known])
        window[heading] = np.unwrap(window[heading], period=360)
        window -= np.where(heading, window.mean(axis=1), center)[:, None]
        scores = network(torch.from_numpy(np.float32(window / scale[:, None]))[None], trusted)
        label = spec.labels[int(scores[0, : len(spec.labels)].argmax())]
        verdicts.send(msgpack.packb((source, label)))


if __name__ == "__main__":
    torch.set_num_threads(1)
    serve(Bundle.load(Path(sys.argv[1])), Path(sys.argv[2]))
