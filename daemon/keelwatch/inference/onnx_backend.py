"""The CPU back end: ONNX Runtime on one thread, without torch."""

import onnxruntime

from keelwatch.inference.scorer import Array, batch_limit

_BUDGET = 1 << 17  # Layers of this many floats stay in cache; larger batches are no faster.


class OnnxRunner:
    device = "cpu"

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # With one thread there is no pool, so nothing spins between windows.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # A memory plan is kept for each batch size seen, which would grow the arena.
        options.enable_mem_pattern = False
        options.log_severity_level = 4  # Errors reach the caller as exceptions.
        self._session = onnxruntime.InferenceSession(
            graph, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
        _, channels, rows = self._session.get_inputs()[0].shape
        self.max_batch = batch_limit(channels, rows, _BUDGET)

    def __call__(self, values: Array, trusted: Array) -> Array:
        scores: Array = self._session.run(["scores"], {"windows": values, "trusted": trusted})[0]
        return scores
