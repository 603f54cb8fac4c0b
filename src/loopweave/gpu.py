"""Kernels from one thread's view, as in CUDA. They run on a GPU, or on the lanes of the CPU where there is none."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, overload

from loopweave._driver.kernels.kernel import kernel as _loop_kernel
from loopweave._frontend.python.references import function_of as _function_of
from loopweave._runtime.gpus import can_use_gpu as _can_use_gpu
from loopweave._runtime.gpus import this_gpu as _this_gpu
from loopweave._support.errors import LoopweaveError, whole_number
from loopweave._target.gpu import Gpu

warp_size = 32


@dataclass(frozen=True)
class _ThreadValue:
    """An int that has a value only in a kernel."""

    is_thread_value: ClassVar = True
    name: str
    axis: str = ""


@dataclass(frozen=True)
class _Axes:
    x: Any
    y: Any
    z: Any


thread_id, block_id, block_dim, grid_dim, global_id = (
    _Axes(*(_ThreadValue(name, axis) for axis in "xyz"))
    for name in ("thread_id", "block_id", "block_dim", "grid_dim", "global_id")
)
lane_id: Any = _ThreadValue("lane_id")
warp_id: Any = _ThreadValue("subgroup_id")


def _in_kernels(name: str, doc: str) -> Callable[..., Any]:
    def function(*arguments: Any, **keywords: Any) -> Any:
        raise LoopweaveError(f"gpu.{name} can be called only in a function that gpu.kernel launches")

    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


_ATOMIC = "(array, index, value): updates one element at once, and gives what it held before."
shared = _in_kernels("shared", "(shape, dtype): an array that the threads of a block share. It is not cleared.")
local = _in_kernels("local", "(shape, dtype): an array of this thread's own. It is not cleared.")
barrier = _in_kernels("barrier", "(): waits for all threads of the block, and makes their stores visible.")
atomic_add = _in_kernels("atomic_add", _ATOMIC)
atomic_min = _in_kernels("atomic_min", _ATOMIC)
atomic_max = _in_kernels("atomic_max", _ATOMIC)
atomic_and = _in_kernels("atomic_and", _ATOMIC)
atomic_or = _in_kernels("atomic_or", _ATOMIC)
atomic_xor = _in_kernels("atomic_xor", _ATOMIC)
atomic_exchange = _in_kernels("atomic_exchange", _ATOMIC)
shuffle = _in_kernels("shuffle", "(value, lane): the value that a lane of this warp has.")
shuffle_up = _in_kernels("shuffle_up", "(value, distance): a lower lane's value, or this one's if there is none.")
shuffle_down = _in_kernels("shuffle_down", "(value, distance): a higher lane's value, or this one's if there is none.")
shuffle_xor = _in_kernels("shuffle_xor", "(value, mask): the value of the lane `lane_id ^ mask`.")
warp_any = _in_kernels("warp_any", "(condition): whether it holds on any lane of this warp.")
warp_all = _in_kernels("warp_all", "(condition): whether it holds on all lanes of this warp.")
ballot = _in_kernels("ballot", "(condition): an int with a bit for each lane of this warp on which it holds.")
warp_sum = _in_kernels("warp_sum", "(value): its sum over this warp.")
warp_min = _in_kernels("warp_min", "(value): its minimum over this warp.")
warp_max = _in_kernels("warp_max", "(value): its maximum over this warp.")
block_sum = _in_kernels("block_sum", "(value): its sum over this block.")
block_min = _in_kernels("block_min", "(value): its minimum over this block.")
block_max = _in_kernels("block_max", "(value): its maximum over this block.")
_run_threads = _in_kernels("_run_threads", "(function, block, grid, arguments)")


def _plain(function: Any) -> Any:
    if (plain := _function_of(function)) is None:
        raise LoopweaveError(f"this needs a Python function, not a {type(function).__name__}")
    return plain


class Unmasked:
    """A helper that all threads of a warp run, if any of them calls it."""

    is_unmasked = True

    def __init__(self, function: Callable[..., Any]) -> None:
        self.python_function = _plain(function)
        functools.update_wrapper(self, self.python_function)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        raise LoopweaveError("an unmasked function can be called only in a function that gpu.kernel launches")


unmasked = Unmasked


@dataclass(frozen=True)
class _Block:
    is_compiled_in: ClassVar = True
    sizes: tuple[int, ...]


def _launch(function: Any, block: _Block, grid: tuple[int, ...], arguments: tuple[Any, ...]) -> None:
    _run_threads(function, block, grid, arguments)


def _sizes(value: Any, what: str, least: int, limits: tuple[int, ...]) -> tuple[int, ...]:
    given = tuple(value) if isinstance(value, tuple | list) else (value,)
    if not 1 <= len(given) <= 3:
        raise LoopweaveError(f"a {what} has 1 to 3 sizes, not {value!r}")
    return tuple(whole_number(size, f"a size of the {what}", least, most) for size, most in zip((*given, 1, 1), limits))


class Kernel:
    """`kernel[grid, block](*arguments)` runs it. With arrays on the host, it returns when all threads have ended."""

    def __init__(self, function: Callable[..., Any], target: str | None, options: dict[str, Any]) -> None:
        if target not in (None, "cuda", "simt"):
            raise LoopweaveError(f"the target of a GPU kernel is 'cuda' or 'simt', not {target!r}")
        self.python_function, self._target, self._options = _plain(function), target, options
        functools.update_wrapper(self, self.python_function)

    @functools.cached_property
    def target(self) -> str:
        return self._target or ("cuda" if _can_use_gpu() else "simt")

    @functools.cached_property
    def _compiled(self) -> Any:
        defaults: dict[str, Any] = {"gpu": _this_gpu()} if self._target is None and self.target == "cuda" else {}
        return _loop_kernel(_launch, target=self.target, **defaults | self._options)

    def __getitem__(self, sizes: Any) -> Launch:
        if not isinstance(sizes, tuple) or len(sizes) != 2:
            raise LoopweaveError("a launch is written kernel[grid, block](...)")
        grid, block = _sizes(sizes[0], "grid", 0, Gpu.MAX_GRID), _sizes(sizes[1], "block", 1, Gpu.MAX_BLOCK)
        if block[0] * block[1] * block[2] > Gpu.MAX_THREADS:
            raise LoopweaveError(f"a block may have at most {Gpu.MAX_THREADS} threads, unlike {block}")
        return Launch(self._compiled, self.python_function, _Block(block), grid)

    def __call__(self, *arguments: Any, **keywords: Any) -> None:
        raise LoopweaveError("a GPU kernel needs the sizes of its launch", hint="write kernel[grid, block](...)")


@dataclass(frozen=True)
class Launch:
    """A kernel with the sizes of its grid and its blocks. It is compiled for each size of block."""

    _compiled: Any
    _function: Any
    _block: _Block
    _grid: tuple[int, ...]

    def __call__(self, *arguments: Any) -> None:
        if all(self._grid):
            self._compiled(self._function, self._block, self._grid, arguments)

    def emit(self, stage: str, *arguments: Any) -> str:
        """The code for such arguments after a stage, such as `"krnl"`, `"gpu"` or `"ptx"`."""
        return str(self._compiled.emit(stage, self._function, self._block, self._grid, arguments))


@overload
def kernel(function: Callable[..., Any], /, *, target: str | None = ..., **options: Any) -> Kernel: ...


@overload
def kernel(*, target: str | None = ..., **options: Any) -> Callable[[Callable[..., Any]], Kernel]: ...


def kernel(
    function: Callable[..., Any] | None = None, /, *, target: str | None = None, **options: Any
) -> Kernel | Callable[[Callable[..., Any]], Kernel]:
    """Compile what one thread does. It serves as a decorator, with or without options.

    Args:
        function: It takes arrays and numbers, and returns nothing.
        target: `"cuda"` or `"simt"`. By default it is `"cuda"` where there is a GPU.
        options: Those of `loopweave.kernel`: `threads`, `exact`, `cpu`, `gpu` and `cache`.
    """
    make = functools.partial(Kernel, target=target, options=options)
    return make if function is None else make(function)
