"""Memory and streams on a GPU, straight from NVIDIA's driver."""

import ctypes
import functools
import re
import threading
from collections import defaultdict, deque
from ctypes import byref, c_size_t, c_uint64, c_void_p

from ._errors import RunError

# DLPack and the driver both know the default stream by this number.
DEFAULT_STREAM = 1
_OUT_OF_MEMORY = 2
_NOT_READY = 600
_UNTIMED_EVENT = 2
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76
# With this many blocks or bytes in `Gpu.lent`, their reuse is worth a wait for the GPU.
_MANY_BLOCKS, _MANY_BYTES = 64, 1 << 28


@functools.cache
def _load_driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise RunError(f"arrays on a GPU need NVIDIA's driver: {error}") from None


def _check(result: int) -> None:
    if result != 0:
        cause = ctypes.c_char_p()
        _load_driver().cuGetErrorString(result, byref(cause))
        raise RunError(f"{(cause.value or b'unknown error').decode()} (CUDA error {result})")


class Gpu:
    def __init__(self, number: int) -> None:
        self.driver = _load_driver()
        self.context, device = c_void_p(), ctypes.c_int()
        _check(self.driver.cuInit(0))
        _check(self.driver.cuDeviceGet(byref(device), number))
        _check(self.driver.cuDevicePrimaryCtxRetain(byref(self.context), device))
        # Allocating and freeing both wait for the GPU, so blocks are kept. Work
        # that is still queued makes one safe to reuse only on the same stream.
        self.spare: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        self.lent: list[tuple[int, int, int]] = []
        """The stream, size and address of each dropped block that other streams may still read."""
        self.reclaiming = threading.Lock()
        self.held: dict[int, deque[tuple[c_void_p, object]]] = {}
        """For each stream, what its queued work reads, behind an event that follows that work."""
        self.holding = threading.Lock()

    def __enter__(self) -> None:
        """Makes it the thread's current GPU, for other libraries too."""
        _check(self.driver.cuCtxPushCurrent_v2(self.context))

    def __exit__(self, *_: object) -> None:
        self.driver.cuCtxPopCurrent_v2(byref(c_void_p()))

    def attempt(self, function: str, *arguments: object) -> int:
        with self:
            return int(getattr(self.driver, function)(*arguments))

    def call(self, function: str, *arguments: object) -> None:
        _check(self.attempt(function, *arguments))

    def copy(self, direction: str, target: int, source: int, size: int, stream: int) -> None:
        """`direction` is HtoD, DtoH or DtoD. The copy is done when this returns."""
        if size:
            places = c_uint64(target), c_uint64(source), c_size_t(size), c_void_p(stream)
            self.call(f"cuMemcpy{direction}Async_v2", *places)
        self.call("cuStreamSynchronize", c_void_p(stream))
        self.release_finished()

    def _record(self, stream: int) -> c_void_p:
        event = c_void_p()
        self.call("cuEventCreate", byref(event), _UNTIMED_EVENT)
        self.call("cuEventRecord", event, c_void_p(stream))
        return event

    def order(self, earlier: int, later: int) -> None:
        """Makes one stream wait for what another holds now."""
        event = self._record(earlier)
        self.call("cuStreamWaitEvent", c_void_p(later), event, 0)
        self.call("cuEventDestroy_v2", event)

    def hold(self, owners: object, stream: int) -> None:
        """Keeps `owners` alive until the stream has done what it holds now."""
        with self.holding:
            self.held.setdefault(stream, deque()).append((self._record(stream), owners))

    def release_finished(self) -> None:
        # Their destructors run when this returns, outside the lock.
        finished = []
        with self.holding:
            for stream, queue in list(self.held.items()):
                while queue and self.attempt("cuEventQuery", queue[0][0]) != _NOT_READY:
                    finished.append(queue.popleft())
                    self.attempt("cuEventDestroy_v2", finished[-1][0])
                if not queue:
                    del self.held[stream]

    def reclaim_lent(self) -> None:
        """Those streams may be gone by now, so this waits for the GPU and not for events."""
        with self.reclaiming:
            blocks = self.lent.copy()
            self.call("cuCtxSynchronize")
            del self.lent[: len(blocks)]
        for stream, size, address in blocks:
            self.spare[stream, size].append(address)

    def allocate(self, size: int, stream: int) -> int:
        if not self.spare[stream, size] and (
            len(self.lent) >= _MANY_BLOCKS or sum(block[1] for block in self.lent) >= _MANY_BYTES
        ):
            self.reclaim_lent()
        try:
            return self.spare[stream, size].pop()
        except IndexError:
            address = c_uint64()
        if (result := self.attempt("cuMemAlloc_v2", byref(address), c_size_t(size))) == 0:
            return address.value
        if result == _OUT_OF_MEMORY and self.free_spare():
            return self.allocate(size, stream)
        if result != _OUT_OF_MEMORY:
            _check(result)
        raise RunError(f"out of memory on the GPU for an array of {size} bytes")

    def free_spare(self) -> bool:
        self.reclaim_lent()
        spare, self.spare = self.spare, defaultdict(list)
        self.call("cuCtxSynchronize")
        self.release_finished()
        addresses = [address for blocks in spare.values() for address in blocks]
        for address in addresses:
            self.call("cuMemFree_v2", c_uint64(address))
        return bool(addresses)


get_gpu = functools.cache(Gpu)


def free_spare_after(message: str) -> bool:
    """Whether an error was for lack of a GPU's memory, and there is more now."""
    found = re.match(r"out of memory on GPU (\d+)", message)
    return found is not None and get_gpu(int(found[1])).free_spare()


def find_architecture(number: int) -> str | None:
    """The `--gpu` that suits a card best. None if there is no such card, or it is too old."""
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    try:
        driver = _load_driver()
        _check(driver.cuInit(0))
        _check(driver.cuDeviceGet(byref(device), number))
        _check(driver.cuDeviceGetAttribute(byref(major), _CAPABILITY_MAJOR, device))
        _check(driver.cuDeviceGetAttribute(byref(minor), _CAPABILITY_MINOR, device))
    except RunError:
        return None
    capability = 10 * major.value + minor.value
    return None if capability < 80 else "sm_90a" if capability == 90 else f"sm_{capability}"


class Block:
    """Memory that goes back to its GPU's spares when nothing refers to it."""

    def __init__(self, gpu: Gpu, size: int, stream: int) -> None:
        # Few distinct sizes, at most a quarter larger, so that blocks are reused.
        unit = 1 << max(size.bit_length() - 3, 8)
        self.gpu, self.stream, self.size = gpu, stream, (size // unit + 1) * unit
        self.is_on_other_streams = False
        self.address = gpu.allocate(self.size, stream)

    def __del__(self) -> None:
        if not hasattr(self, "address"):
            return
        # This runs in any thread at any time, where a wait could break a stream capture.
        if self.is_on_other_streams:
            self.gpu.lent.append((self.stream, self.size, self.address))
        else:
            self.gpu.spare[self.stream, self.size].append(self.address)
