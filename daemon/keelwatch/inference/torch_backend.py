"""The torch back end: CUDA graphs on a GPU, and plain calls on the CPU."""

import copy
import mmap
import threading
import weakref

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from keelwatch.inference.scorer import Array, batch_limit
from keelwatch.networks.base import Shape

_CPU_BUDGET = 1 << 18
_GPU_BUDGET = 1 << 23
_STUCK_SECONDS = 1.0


class TorchRunner:
    device = "cpu"

    def __init__(self, network: nn.Module, shape: Shape) -> None:
        self._network = for_inference(network)
        self.max_batch = batch_limit(shape.channels, shape.rows, _CPU_BUDGET)

    @torch.inference_mode()
    def __call__(self, values: Array, trusted: Array) -> Array:
        scores: Array = self._network(torch.tensor(values), torch.tensor(trusted)).numpy()
        return scores


class CudaRunner:
    """These networks are so small that launching their kernels takes longer than running them.

    So the upload, the network and the download are recorded as one CUDA graph for each of a few
    batch sizes, and a batch costs one copy into pinned memory and one launch.
    """

    def __init__(self, network: nn.Module, shape: Shape) -> None:
        self.device = f"cuda ({torch.cuda.get_device_name()})"
        self.max_batch = batch_limit(shape.channels, shape.rows, _GPU_BUDGET)
        self._network = for_inference(network).cuda()
        self._stream = torch.cuda.Stream()
        self._lock = threading.Lock()
        self._pinned = [
            self._pin(torch.Size([self.max_batch, *size]))
            for size in ((shape.channels, shape.rows), (shape.channels,), (shape.outputs,))
        ]
        self._values, self._trusted, self._scores = (each.numpy() for each in self._pinned)
        # The graphs never run at once, so the smaller ones reuse the memory of the largest.
        self._pool = torch.cuda.graph_pool_handle()
        torch.cuda.synchronize()
        sizes = {
            min(1 << power, self.max_batch) for power in range(self.max_batch.bit_length() + 1)
        }
        self._graphs = {size: self._record(size) for size in sorted(sizes, reverse=True)}

    def __call__(self, values: Array, trusted: Array) -> Array:
        if not self._lock.acquire(timeout=_STUCK_SECONDS):
            raise RuntimeError("an earlier batch has not come back")
        try:
            # Rows beyond `count` keep older windows. Rows are independent, so they do no harm.
            count = len(values)
            self._values[:count], self._trusted[:count] = values, trusted
            with torch.cuda.stream(self._stream):
                self._graphs[min(1 << (count - 1).bit_length(), self.max_batch)].replay()
            self._stream.synchronize()
            return self._scores[:count].copy()
        finally:
            self._lock.release()

    def _pin(self, size: torch.Size) -> torch.Tensor:
        """Not `pin_memory=True`: freeing such a tensor after a device error aborts the process."""
        tensor = torch.frombuffer(mmap.mmap(-1, size.numel() * 4), dtype=torch.float32)
        cuda = torch.cuda.cudart()
        torch.cuda.check_error(cuda.cudaHostRegister(tensor.data_ptr(), tensor.nbytes, 0))
        weakref.finalize(self, lambda: cuda.cudaHostUnregister(tensor.data_ptr()))
        return tensor.view(size)

    @torch.no_grad()
    def _record(self, size: int) -> torch.cuda.CUDAGraph:
        values, trusted, scores = (each[:size] for each in self._pinned)

        def step() -> None:
            inputs = values.cuda(non_blocking=True), trusted.cuda(non_blocking=True)
            scores.copy_(self._network(*inputs), non_blocking=True)

        graph = torch.cuda.CUDAGraph()
        # TF32 keeps only three digits, too few to give the same verdicts as the CPU. Without
        # it, cuDNN's untimed choice of algorithm can be over ten times slower than its best.
        with (
            torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False),
            torch.cuda.stream(self._stream),
        ):
            step()  # Libraries set themselves up on first use, which a graph cannot record.
            self._stream.synchronize()
            with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
                step()
        return graph


def for_inference(network: nn.Module) -> nn.Module:
    """A copy in eval mode, with each batch norm folded into the convolution before it.

    A layer that then has a cheaper form offers it as `merged()`.
    """
    network = copy.deepcopy(network).eval()
    for layers in [each for each in network.modules() if isinstance(each, nn.Sequential)]:
        for index in range(len(layers) - 1):
            conv, norm = layers[index], layers[index + 1]
            if isinstance(conv, nn.Conv1d | nn.Conv2d) and isinstance(
                norm, nn.BatchNorm1d | nn.BatchNorm2d
            ):
                layers[index], layers[index + 1] = fuse_conv_bn_eval(conv, norm), nn.Identity()
    for name, layer in list(network.named_modules()):
        if merged := getattr(layer, "merged", None):
            network.set_submodule(name, merged())
    return network.requires_grad_(False)
