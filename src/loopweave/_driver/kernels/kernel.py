"""`loopweave.kernel`, and what it gives. It imports the compiler only when the cache cannot answer."""

from __future__ import annotations

import functools
import importlib
import inspect
import os
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from types import FunctionType
from typing import Any, overload

from loopweave._driver.kernels import cache
from loopweave._driver.kernels.arguments import accept, binder_for, flattened, kind_of
from loopweave._driver.kernels.compiled import Compiled
from loopweave._driver.kernels.entry import FUNCTIONS, Entry, LoadedCode
from loopweave._driver.kernels.request import Request, Settings
from loopweave._driver.kernels.variant import Variant, stands_alone
from loopweave._frontend.python.interface import ArrayKind, Kind, Layout, Mode, TupleKind
from loopweave._frontend.python.references import function_of
from loopweave._frontend.python.schedule import Schedule, record_schedule
from loopweave._runtime.code import link_objects
from loopweave._runtime.device.arrays import is_on_device
from loopweave._runtime.device.calls import DEVICE_FUNCTIONS
from loopweave._runtime.device.streams import Stream, current_stream
from loopweave._runtime.platform.forks import watch_forks
from loopweave._runtime.runnable import require_runnable
from loopweave._support.errors import LoopweaveError
from loopweave._support.garbage import without_collecting
from loopweave._target.cores import thread_count
from loopweave._target.gpu import DEFAULT_GPU

# Each that does not match costs a call a quarter of a microsecond. Past these, sorting the arguments is quicker.
_MAX_TRIED_VARIANTS = 8


@overload
def kernel(
    function: Callable[..., Any],
    /,
    *,
    target: str = ...,
    threads: int | None = ...,
    exact: bool = ...,
    cpu: str = ...,
    gpu: str = ...,
    cache: bool = ...,
) -> Kernel: ...


@overload
def kernel(
    *,
    target: str = ...,
    threads: int | None = ...,
    exact: bool = ...,
    cpu: str = ...,
    gpu: str = ...,
    cache: bool = ...,
) -> Callable[[Callable[..., Any]], Kernel]: ...


def kernel(
    function: Callable[..., Any] | None = None,
    /,
    *,
    target: str = "cpu",
    threads: int | None = None,
    exact: bool = False,
    cpu: str = "host",
    gpu: str = DEFAULT_GPU,
    cache: bool = True,
) -> Kernel | Callable[[Callable[..., Any]], Kernel]:
    """Compile a function of plain loops over NumPy arrays. It serves as a decorator, with or without options.

    Args:
        function: It is compiled when it is called, once for each mix of types, ranks and layouts.
        target: `"cpu"`, `"cuda"` for the first NVIDIA GPU, or `"simt"` for the GPU's kernels on the CPU.
        threads: By default, the cores that this process may use.
        exact: Whether floats must round as in the interpreter, which forbids FMA and reordered sums.
        cpu: The instruction set: `"host"`, `"x86-64-v2"`, `"x86-64-v3"`, `"x86-64-v4"` or `"aarch64"`.
        gpu: The oldest GPU that the code must run on.
        cache: Whether to use the disk cache, in `$LOOPWEAVE_CACHE` or else the user's cache folder.

    Raises:
        LoopweaveError: If an option is wrong.
    """
    settings = Settings(target, threads, bool(exact), cpu, gpu, bool(cache))
    return functools.partial(Kernel, settings=settings) if function is None else Kernel(function, settings)


class Kernel:
    """A function from `loopweave.kernel`. It may be called from several threads, and pickled."""

    def __init__(self, function: Callable[..., Any], settings: Settings) -> None:
        plain = function_of(function)
        if plain is None:
            hint = 'options go by name, as in kernel(target="cuda")' if isinstance(function, str) else None
            raise LoopweaveError(f"a kernel is made from a Python function, not a {type(function).__name__}", hint=hint)
        functools.update_wrapper(self, plain)
        self.python_function: FunctionType = plain
        self._origin, self.settings = function, settings
        signature = inspect.signature(plain, follow_wrapped=False)
        self._names, self._bind = tuple(signature.parameters), binder_for(plain.__qualname__, signature)
        is_positional = plain.__code__.co_argcount == len(self._names)
        self._arity = len(self._names) if is_positional else -1
        self._variants: dict[tuple[Kind, ...], Variant] = {}
        self._tried: tuple[Variant, ...] = ()
        self._lock = threading.Lock()
        watch_forks(self)
        if not settings.cache or cache.is_new(plain):
            _load_compiler(settings)

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if keywords or len(arguments) != self._arity:
            arguments = self._bind(*arguments, **keywords)
        for variant in self._tried:
            if variant.references.are_current():
                answer = variant.attempt(arguments)
                if answer is None:
                    return None
                if answer is not NotImplemented:
                    return variant.finish(answer, arguments)
        accepted, stream = self._accept(arguments)
        variant = self._variant(self._kinds(accepted))
        return variant.call(accepted, arguments) if stream is None else variant.queue(accepted, arguments, stream)

    def _accept(self, arguments: Sequence[Any]) -> tuple[tuple[Any, ...], Stream | None]:
        """With the caller's stream, if the arrays lie on the GPU."""
        tensors = [*filter(is_on_device, flattened(arguments))] if self.settings.target == "cuda" else []
        stream = current_stream(tensors) if tensors else None
        return tuple(accept(value, name, stream) for value, name in zip(arguments, self._names)), stream

    def scheduled(self, schedule: Callable[[Schedule], object]) -> Kernel:
        """The same function with its loops arranged by `schedule`, which is refused if it would change the result."""
        return Kernel(self, replace(self.settings, schedule=(*self.settings.schedule, *record_schedule(schedule))))

    def explain(self, /, *arguments: Any, **keywords: Any) -> str:
        """The source, and under its lines what was fused, tiled, vectorised or threaded for these arguments."""
        from loopweave._driver.kernels.explain import explain

        return explain(self._request(arguments, keywords))

    def emit(self, stage: str, /, *arguments: Any, **keywords: Any) -> str:
        """The code for such arguments after a stage, such as `"krnl"`, `"affine"`, `"llvm"` or `"asm"`."""
        from loopweave._driver.kernels.build import emit

        return emit(self._request(arguments, keywords), stage)

    def save(self, path: str | os.PathLike[str], /, *arguments: Any, **keywords: Any) -> None:
        """Write a shared library for arguments of these kinds, and beside it a C header, named after `path`."""
        from loopweave._driver.kernels.saving import save_kernel

        save_kernel(self._request(arguments, keywords), Path(path))

    def _request(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> Request:
        accepted, _ = self._accept(self._bind(*arguments, **keywords))
        return Request(self.python_function, self._kinds(accepted), self.settings)

    def _kinds(self, accepted: tuple[Any, ...]) -> tuple[Kind, ...]:
        # A strided array would travel to a GPU and back with all its gaps, which another thread may be writing.
        is_packed = self.settings.target == "cuda"
        values = flattened(accepted)
        return tuple(kind_of(value, lambda array: is_packed and stands_alone(array, values)) for value in accepted)

    def _variant(self, kinds: tuple[Kind, ...]) -> Variant:
        variant = self._variants.get(kinds)
        if variant is None or not variant.references.are_current():
            with self._lock:
                if self._variants.get(kinds) is variant:
                    request = Request(self.python_function, kinds, self.settings)
                    load = functools.partial(_load, request)
                    self._variants[kinds] = Variant(kinds, self._names, request.references(), load)
                variant = self._variants[kinds]
        if variant not in self._tried and _matches_natively(TupleKind(kinds), self.settings.target):
            others = [other for other in self._tried if other.kinds != kinds]
            self._tried = (variant, *others)[:_MAX_TRIED_VARIANTS]
        return variant

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name where the decorator has put it in its function's place."""
        found: Any = sys.modules.get(self.__module__)
        for name in self.python_function.__qualname__.split("."):
            found = getattr(found, name, None)
        if found is self:
            return str(self.python_function.__qualname__)
        return Kernel, (found if function_of(found) is self.python_function else self._origin, self.settings)

    def __repr__(self) -> str:
        return f"<loopweave.Kernel {self.python_function.__qualname__} for {self.settings.target}>"


def _matches_natively(kind: Kind, target: str) -> bool:
    """Native code knows neither the fields of a named tuple, nor which strided arrays a GPU should get as copies."""
    if isinstance(kind, TupleKind):
        return not kind.fields and all(_matches_natively(item, target) for item in kind.items)
    return not (target == "cuda" and isinstance(kind, ArrayKind) and kind.layout in (Layout.ROWS, Layout.STRIDED))


def _load_compiler(settings: Settings) -> None:
    from loopweave._driver.kernels.preparing import start_runtime

    start_runtime(settings)
    with without_collecting():
        importlib.import_module("loopweave._driver.kernels.build")


def _compile(request: Request, mode: Mode) -> Compiled:
    from loopweave._driver.kernels.preparing import start_runtime

    runtime = start_runtime(request.settings)
    with without_collecting():
        from loopweave._driver.kernels.build import compile_kernel

    compiled = compile_kernel(request, mode)
    return replace(compiled, objects=(*compiled.objects, *runtime.result()))


def _load(request: Request, mode: Mode) -> Entry:
    settings, make = request.settings, functools.partial(_compile, request, mode)
    require_runnable(settings.target, settings.processor, "a kernel for another machine can only be saved")
    compiled = cache.cached_kernel(request, mode, make) if settings.cache else make()
    functions = (*FUNCTIONS, *DEVICE_FUNCTIONS) if settings.target == "cuda" else FUNCTIONS
    code = LoadedCode(link_objects(compiled.objects, functions), thread_count(settings.threads))
    return Entry(code, mode, request.kinds, compiled.convention)
