"""Settings of the process that make training steps faster."""

import ctypes
import platform

import torch
from ignite.engine import Engine, Events

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # glibc's malloc.h


class TuneForSteps:
    """Has cuDNN time its kernels, and glibc keep freed tensors and not fault them in again."""

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._keep_freed_memory)
        # Validation's boxes all differ in size, and timing the kernels for each would cost more than it saves.
        engine.add_event_handler(Events.ITERATION_STARTED, self._time_kernels, True)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._time_kernels, False)

    def _keep_freed_memory(self) -> None:
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).mallopt(_M_MMAP_MAX, 0)
            ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)

    def _time_kernels(self, wanted: bool) -> None:
        torch.backends.cudnn.benchmark = wanted
