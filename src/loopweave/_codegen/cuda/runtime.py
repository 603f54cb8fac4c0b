"""The CUDA runtime: native code that drives one model on the first GPU, through the driver's library alone.

The library is loaded at run time, and its functions are named with the version suffixes that cuda.h would add. A model
has a stream of its own in the device's primary context, which is current only during a call. The first run at some
sizes launches kernels one by one, which also grows the buffers. The second records a graph, and later ones replay it.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable

from loopweave._codegen.cuda.routines import MAX_ARGUMENTS, MESSAGE_BYTES, Fact, Routine, State
from loopweave._codegen.llvm.frame import WORKER
from loopweave._codegen.llvm.text import Unit
from loopweave._codegen.word_routine import Word
from loopweave._runtime.gpu_probe import CUDA_LIBRARY
from loopweave._runtime.gpus import CUDA_PREFIX, NO_DRIVER
from loopweave._target.gpu import Gpu

_GRAPH_COUNT = 16
_LAUNCH = "the launch of %s, with %ld x %ld x %ld blocks of %ld x %ld x %ld threads,"
_RTLD_NOW = 2
# From cuda.h.
_OUT_OF_MEMORY, _NOT_INITIALIZED, _NO_DEVICE = 2, 3, 100
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76
_STREAM_NON_BLOCKING = _CAPTURE_THREAD_LOCAL = _ATTACH_GLOBAL = 1
_HOST_ALLOC_DEVICE_MAP = 2
_MAX_DYNAMIC_SHARED_BYTES = 8
# Not the driver's: a function is missing from its library.
_MISSING = 2**32 - 1

_ROUTINES: dict[str, Callable[..., Word | None]] = {}


def _routine(write: Callable[..., Word | None]) -> Callable[..., Word | None]:
    """Its parameters, after the first, are those of the native routine."""
    _ROUTINES[write.__name__.lstrip("_")] = write
    return write


def cuda_runtime_unit() -> Unit:
    unit = Unit("cuda")
    for name, write in _ROUTINES.items():
        routine, parameters = Routine(unit), []
        for parameter in list(inspect.signature(write).parameters.values())[1:]:
            is_list = parameter.kind is parameter.VAR_POSITIONAL
            parameters += [f"%{parameter.name}.{n}" for n in range(MAX_ARGUMENTS if is_list else 1)]
        result = [("i64", str(write(routine, *parameters) or 0))]
        routine.text.finish(f"@lw_cuda_{name}", [WORKER, *(("i64", word) for word in parameters)], result)
    return unit


@_routine
def _call(r: Routine, name: str, *arguments: str) -> Word:
    """A C function ignores the arguments that it does not take."""
    function = r.libc("dlsym", r[State.LIBRARY], name)
    with r.when(function, "eq"):
        r.leave(_MISSING)
    status = r.text.compute(f"call i32 {r.pointer(function)}({', '.join(f'i64 {word}' for word in arguments)})")
    return r.text.compute(f"zext i32 {status} to i64")


@_routine
def _check(r: Routine, name: str, status: str) -> None:
    with r.when(status, "eq"):
        r.leave()
    for code, template in (
        (_MISSING, "the NVIDIA driver is too old: it lacks %s"),
        (_NO_DEVICE, "no GPU was found (by %s)"),
        (_OUT_OF_MEMORY, "the GPU is out of memory (in %s)"),
        (_NOT_INITIALIZED, "the driver cannot be used (in %s), as happens after a fork: start workers by spawning"),
    ):
        with r.when(status, "eq", code):
            r.fail(template, name)
    r[State.SECOND_ANSWER] = 0
    r.attempt("cuGetErrorString", status, r.address(State.SECOND_ANSWER))
    with r.when(r[State.SECOND_ANSWER], "eq"):
        r[State.SECOND_ANSWER] = r.string("unknown error")
    r.fail("%s failed: %s (error %ld)", name, r[State.SECOND_ANSWER], status)


@_routine
def _open(r: Routine, weights: str, size: str) -> None:
    r.store(r.allocate(State.MESSAGE + MESSAGE_BYTES // 8), r.field)
    r[State.LIBRARY] = r.libc("dlopen", r.string(CUDA_LIBRARY), _RTLD_NOW)
    with r.when(r[State.LIBRARY], "eq"):
        r.fail(NO_DRIVER.removeprefix(CUDA_PREFIX))
    r.driver("cuInit", 0)
    with r.when(r.ask("cuDeviceGetCount"), "eq"):
        r.fail("no GPU was found")
    r[State.DEVICE] = r.ask("cuDeviceGet", 0)
    major, minor = (r.ask("cuDeviceGetAttribute", n, r[State.DEVICE]) for n in (_CAPABILITY_MAJOR, _CAPABILITY_MINOR))
    with r.when(capability := r("add", r("mul", major, 10), minor), "ult", r[Fact.CAPABILITY]):
        r.fail("the GPU is too old: it is sm_%ld, and this code needs sm_%ld or later", capability, r[Fact.CAPABILITY])
    r[State.MODULES], r[State.FUNCTIONS] = r.allocate(r[Fact.IMAGE_COUNT]), r.allocate(r[Fact.KERNEL_COUNT])
    r[State.GRAPHS] = r.allocate(r("mul", r("add", r[Fact.SIZES], 2), _GRAPH_COUNT))
    r[State.CONTEXT] = r.ask("cuDevicePrimaryCtxRetain", r[State.DEVICE])
    r.leave_if_failed()

    r.run("enter")
    r[State.STREAM] = r.ask("cuStreamCreate", _STREAM_NON_BLOCKING)
    # With unified addressing, a kernel reaches this memory at the host's address.
    r[State.STATUS] = r.ask("cuMemHostAlloc", 8, _HOST_ALLOC_DEVICE_MAP)
    with r.when(r[State.STATUS]):
        r.store(0, r[State.STATUS])
    with r.each(r[Fact.IMAGE_COUNT]) as n:
        r.store(r.ask("cuModuleLoadData", r.load(r[Fact.IMAGES], n)), r[State.MODULES], n)
    with r.each(r[Fact.KERNEL_COUNT]) as n:
        entry = r.at(r[Fact.KERNELS], r("mul", n, 2))
        module = r.load(r[State.MODULES], r.load(entry))
        r.store(r.ask("cuModuleGetFunction", module, r.load(entry, 1)), r[State.FUNCTIONS], n)
    r[State.WEIGHTS] = r.run("allocate", size)
    r.run("upload", r[State.WEIGHTS], weights, size)
    r.run("leave")


@_routine
def _close(r: Routine) -> None:
    """Releases what exists. Statuses are ignored, since nobody could be told, and the rest must still go."""

    def release(name: str, handle: Word) -> None:
        with r.when(handle):
            r.attempt(name, handle)

    with r.when(r.load(r.field), "eq"):
        r.leave()
    with r.when(r[State.CONTEXT]):
        with r.when(r.attempt("cuCtxPushCurrent_v2", r[State.CONTEXT]), "eq"):
            r.run("forget_graphs")
            with r.each(r[State.SLOT_COUNT]) as n:
                release("cuMemFree_v2", r.load(r[State.SLOTS], r("mul", n, 2)))
            with r.each(r[Fact.IMAGE_COUNT]) as n:
                release("cuModuleUnload", r.load(r[State.MODULES], n))
            release("cuMemFree_v2", r[State.WEIGHTS])
            release("cuMemFreeHost", r[State.STATUS])
            release("cuStreamDestroy_v2", r[State.STREAM])
            r.attempt("cuCtxPopCurrent_v2", r.address(State.ANSWER))
        r.attempt("cuDevicePrimaryCtxRelease_v2", r[State.DEVICE])
    # The library stays loaded, since it has threads of its own.
    for memory in (r[State.MODULES], r[State.FUNCTIONS], r[State.GRAPHS], r[State.SLOTS], r.load(r.field)):
        r.libc("free", memory)


@_routine
def _enter(r: Routine) -> None:
    r.driver("cuCtxPushCurrent_v2", r[State.CONTEXT])
    r[State.IS_CURRENT], r[State.NEXT_SLOT] = r("xor", r.failed(), 1), r[Fact.SLOTS]


@_routine
def _wait(r: Routine) -> None:
    """Until the stream is idle. An assert message of a kernel's then fails the run."""
    with r.when(r[State.STREAM]):
        r.driver("cuStreamSynchronize", r[State.STREAM], even_after_failure=True)
    with r.when(r[State.STATUS]), r.when(assert_message := r.load(r[State.STATUS])):
        r.fail_with(r.load(r[Fact.ASSERT_MESSAGES], r("sub", assert_message, 1)))
        r.store(0, r[State.STATUS])


@_routine
def _leave(r: Routine) -> None:
    with r.when(r[State.IS_CURRENT]):
        r.run("wait")
        r.driver("cuCtxPopCurrent_v2", r.address(State.ANSWER), even_after_failure=True)


@_routine
def _allocate(r: Routine, size: str) -> Word:
    with r.when(size, "eq"):
        r.leave(r.run("allocate", 1))
    with r.when(r[Fact.IS_MANAGED]):
        # The driver would grant more than there is, and then page it in and out.
        with r.when(r.ask("cuMemGetInfo_v2", r.address(State.SECOND_ANSWER)), "ult", size):
            r.fail("the GPU is out of memory: it cannot hold another %lu bytes", size)
        r.leave(r.ask("cuMemAllocManaged", size, _ATTACH_GLOBAL))
    r.leave_if_failed()
    status = r.attempt("cuMemAlloc_v2", r.address(State.ANSWER), size)
    with r.when(status, "eq", _OUT_OF_MEMORY):
        r.fail("the GPU is out of memory: it cannot hold another %lu bytes", size)
    r.run("check", r.string("cuMemAlloc_v2"), status)
    r.leave_if_failed()
    return r[State.ANSWER]


@_routine
def _buffer(r: Routine, slot: str, size: str) -> Word:
    """Device memory that is kept for the next run, or 0 if the run has failed."""
    r.leave_if_failed()
    with r.when(slot, "uge", r[State.SLOT_COUNT]):
        count = r("add", r("mul", slot, 2), 1)
        slots = r.allocate(r("mul", count, 2))
        r.libc("memcpy", slots, r[State.SLOTS], r("mul", r[State.SLOT_COUNT], 16))
        r.libc("free", r[State.SLOTS])
        r[State.SLOTS], r[State.SLOT_COUNT] = slots, count
    entry = r.at(r[State.SLOTS], r("mul", slot, 2))
    with r.when(r.load(entry)):
        with r.when(size, "ule", r.load(entry, 1)):
            r.leave(r.load(entry))
        # Queued launches and recorded graphs still hold the old address.
        r.run("wait")
        r.run("forget_graphs")
        r.driver("cuMemFree_v2", r.load(entry), even_after_failure=True)
    r.store(r.run("allocate", size), entry)
    r.store(size, entry, 1)
    return r.load(entry)


@_routine
def _fresh_buffer(r: Routine, size: str) -> Word:
    """Device memory that nothing else uses during this run."""
    slot = r[State.NEXT_SLOT]
    r[State.NEXT_SLOT] = r("add", slot, 1)
    return r.run("buffer", slot, size)


@_routine
def _upload(r: Routine, device: str, host: str, size: str) -> None:
    with r.when(size):
        r.driver("cuMemcpyHtoDAsync_v2", device, host, size, r[State.STREAM])
    with r.when(r[Fact.IS_MANAGED]):
        r.run("wait")


@_routine
def _download(r: Routine, host: str, device: str, size: str) -> None:
    with r.when(size):
        r.driver("cuMemcpyDtoHAsync_v2", host, device, size, r[State.STREAM])


@_routine
def _launch(r: Routine, kernel: str, sizes: str, shared: str, parameters: str) -> None:
    """`sizes` holds the grid's and the block's. An empty grid has nothing to do."""
    name = r.load(r[Fact.KERNELS], r("add", r("mul", kernel, 2), 1))
    grid, block = ([r.load(sizes, start + axis) for axis in range(3)] for start in (0, 3))
    limits = (*Gpu.MAX_GRID, *Gpu.MAX_BLOCK, Gpu.MAX_THREADS)
    threads = r("mul", r("mul", *block[:2]), block[2])
    for number, (size, limit) in enumerate(zip((*grid, *block, threads), limits)):
        with r.when(size if number < 3 else r("sub", size, 1), "ugt", limit - (number >= 3)):
            r.fail(f"{_LAUNCH} is past the GPU's limits: {Gpu.LAUNCH_LIMITS}", name, *grid, *block)
    for size in grid:
        with r.when(size, "eq"):
            r.leave()
    function = r.load(r[State.FUNCTIONS], kernel)
    with r.when(shared), r.when(r.attempt("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED_BYTES, shared)):
        r.fail("the launch of %s asks for %ld bytes of workgroup memory, which is past the GPU's limit", name, shared)
    r.driver("cuLaunchKernel", function, *grid, *block, shared, r[State.STREAM], parameters, 0)
    with r.when(r[Fact.WAITS]):
        r.run("wait")


def _graph_entry(r: Routine, number: Word) -> str:
    return r.at(r[State.GRAPHS], r("mul", number, r("add", r[Fact.SIZES], 2)))


def _forget(r: Routine, entry: str) -> None:
    with r.when(r.load(entry, 1)):
        r.driver("cuGraphExecDestroy", r.load(entry, 1), even_after_failure=True)
    r.store(0, entry)
    r.store(0, entry, 1)


@_routine
def _forget_graphs(r: Routine) -> None:
    with r.each(_GRAPH_COUNT) as n:
        _forget(r, _graph_entry(r, n))


@_routine
def _replay(r: Routine, sizes: str) -> Word:
    """Whether a graph did the launches. If not, the caller makes them, and then calls `record`."""
    length = r("mul", r[Fact.SIZES], 8)
    with r.each(_GRAPH_COUNT) as n:
        entry = _graph_entry(r, n)
        with r.when(r.load(entry)), r.when(r.as_int(r.libc("memcmp", r.at(entry, 2), sizes, length)), "eq"):
            with r.when(r.load(entry, 1)):
                r.driver("cuGraphLaunch", r.load(entry, 1), r[State.STREAM])
                r.leave(1)
            r.driver("cuStreamBeginCapture_v2", r[State.STREAM], _CAPTURE_THREAD_LOCAL)
            with r.unless_failed():
                r[State.RECORDING] = entry
            r.leave(r.failed())
    return 0


@_routine
def _record(r: Routine, sizes: str) -> None:
    with r.when(entry := r[State.RECORDING]):
        r[State.RECORDING] = r[State.ANSWER] = 0
        r.driver("cuStreamEndCapture", r[State.STREAM], r.address(State.ANSWER), even_after_failure=True)
        with r.when(graph := r[State.ANSWER]):
            r.store(r.ask("cuGraphInstantiateWithFlags", graph, 0), entry, 1)
            r.driver("cuGraphLaunch", r.load(entry, 1), r[State.STREAM])
            r.driver("cuGraphDestroy", graph, even_after_failure=True)
        r.leave()
    # Only a run that got all its memory shows that the next at these sizes will need none.
    r.leave_if_failed()
    entry = _graph_entry(r, r[State.NEXT_GRAPH])
    r[State.NEXT_GRAPH] = r("urem", r("add", r[State.NEXT_GRAPH], 1), _GRAPH_COUNT)
    _forget(r, entry)
    r.store(1, entry)
    r.libc("memcpy", r.at(entry, 2), sizes, r("mul", r[Fact.SIZES], 8))
