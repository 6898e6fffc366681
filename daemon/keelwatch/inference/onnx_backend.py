"""The CPU back end: ONNX Runtime on one thread, without torch."""

import onnxruntime

from keelwatch.inference.scorer import MAX_BATCH, Array

WIDEST = "widest"
"""The key, in a graph's metadata, of the most values that one window fills in any layer."""
_BUDGET = 1 << 17  # Layers of this many floats stay in cache; larger batches are no faster.


class OnnxRunner:
    device = "cpu"

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # With one thread there is no pool, so nothing spins between windows.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # A memory plan is kept for each batch size seen, which would grow the arena.
        options.enable_mem_pattern = False
        # An int8 graph has nothing left to fuse, and the search for it would duplicate steps.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        options.log_severity_level = 4  # Errors reach the caller as exceptions.
        self._session = onnxruntime.InferenceSession(
            graph, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
        widest = self._session.get_modelmeta().custom_metadata_map.get(WIDEST, _BUDGET // 8)
        self.max_batch = max(1, min(MAX_BATCH, _BUDGET // int(widest)))

    def __call__(self, values: Array, trusted: Array) -> Array:
        scores: Array = self._session.run(["scores"], {"windows": values, "trusted": trusted})[0]
        return scores
