"""Choosing between the CPU and a GPU, without the seconds that importing torch costs."""

from __future__ import annotations

import ctypes
from importlib.util import find_spec
from typing import TYPE_CHECKING

from keelwatch.errors import KeelwatchError

if TYPE_CHECKING:
    from keelwatch.config.inference import Device


def wants_gpu(setting: Device) -> bool:
    if setting == "cpu":
        return False
    has_torch = find_spec("torch") is not None
    if setting == "auto":
        return has_torch and count_gpus() > 0
    if not count_gpus():
        raise KeelwatchError(
            "`device: cuda`, but no NVIDIA GPU with a working driver is visible; "
            "check `nvidia-smi`, or use `device: auto`"
        )
    if not has_torch:
        raise KeelwatchError(
            "`device: cuda` needs torch. In Keelwatch's source folder, run: pip install '.[cuda]'"
        )
    return True


def count_gpus() -> int:
    """Asks the driver itself, which also knows of Jetsons and of CUDA_VISIBLE_DEVICES."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value
