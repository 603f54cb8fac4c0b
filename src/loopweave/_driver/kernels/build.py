"""Takes a Python function through the stages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute

from loopweave._codegen.backend import machine_code
from loopweave._codegen.llvm.module import function_named
from loopweave._driver.kernels.compiled import MODES, Compiled, Convention, ResultType
from loopweave._driver.kernels.request import Request, Settings
from loopweave._driver.objects import Loops, is_optimised, llvm_text_of, start_own_objects
from loopweave._driver.options import Options, make_options
from loopweave._driver.passes import passes_named, run_passes
from loopweave._driver.stages import Form, Stage, python_stages
from loopweave._frontend.python.importer import import_function, showing_sources
from loopweave._frontend.python.interface import ENTRY, Imported, Mode
from loopweave._ir import types
from loopweave._ir.dialects.host_ops import ASSUMED
from loopweave._lowering.host import entry_point
from loopweave._lowering.host.kernel_entry import add_kernel_entry, merge_functions
from loopweave._support.errors import LoopweaveError, reporting_bugs
from loopweave._support.garbage import without_collecting


def options_for(settings: Settings) -> Options:
    return make_options(settings.target, settings.cpu, None, "fp32", gpu=settings.gpu, threads=settings.threads)


def _result_type(kind: Attribute) -> ResultType:
    if not isinstance(kind, MemRefType):
        return ResultType(entry_point.dtype_of(kind), None)
    return ResultType(entry_point.dtype_of(kind), tuple(-1 if n is None else n for n in types.shape_of(kind)))


def _may_follow(fast: Imported, mode: Mode) -> bool:
    if mode is Mode.OVERLAPPING:
        return bool(fast.description.written)
    return any(ASSUMED in op.attributes for op in fast.module.walk())


class Build:
    """One compile. It has the function in the first of `modes` and in those that a call may need after that, and an
    entry that picks one."""

    def __init__(self, request: Request, modes: Sequence[Mode]) -> None:
        self.options, self._name = options_for(request.settings), request.function.__qualname__
        self.stages = python_stages(self.options)
        self.sources: dict[str, Sequence[str]] = {}
        with self._compiling():
            first = self._import(request, modes[0])
            module, function = first.module, function_named(first.module, ENTRY)
            self.convention = Convention(first.description, tuple(map(_result_type, function.function_type.outputs)))
            functions = {MODES.index(modes[0]): function}
            for mode in [mode for mode in modes[1:] if _may_follow(first, mode)]:
                other = self._import(request, mode)
                if other.description != first.description:
                    problem = "what it writes or returns depends on its sizes, and a C function has only one form"
                    raise LoopweaveError(f"{self._name} cannot be saved: {problem}")
                functions[MODES.index(mode)] = function_named(other.module, ENTRY)
                merge_functions(module, other.module, f".{mode.value}")
            signature, written = add_kernel_entry(module, functions, request.kinds, first.description.written)
            self.loops = Loops(module, entry_point.ENTRY, signature, handwritten=None, written=written)

    def _import(self, request: Request, mode: Mode) -> Imported:
        settings = request.settings
        # Loops whose arguments overlap must keep their order, whatever the schedule asks for.
        schedule = () if mode is Mode.OVERLAPPING else settings.schedule
        imported = import_function(request.function, request.kinds, mode, exact=settings.exact, schedule=schedule)
        self.sources.update(imported.sources)
        return imported

    @contextmanager
    def _compiling(self) -> Iterator[None]:
        with reporting_bugs(lambda: self._name), showing_sources(self.sources), without_collecting():
            yield

    def run_stages(self, last: Stage | None = None) -> None:
        """Those on MLIR, up to `last`."""
        with self._compiling():
            for stage in self.stages:
                if stage.form is Form.MLIR:
                    run_passes(self.loops.module, passes_named(stage.passes))
                if stage is last:
                    return

    def llvm_text(self) -> str:
        with self._compiling():
            return llvm_text_of(self.loops, self.options)

    def objects(self) -> tuple[bytes, ...]:
        """Without the runtime's. Nearly all the code is one function, so it is not shared out."""
        self.run_stages()
        with self._compiling(), ThreadPoolExecutor(1) as pool:
            return tuple(future.result() for future in start_own_objects(self.loops, self.options, pool, 1))


def compile_kernel(request: Request, mode: Mode) -> Compiled:
    build = Build(request, [mode])
    return Compiled(build.objects(), build.convention)


def emit(request: Request, name: str) -> str:
    from loopweave._ir.text.printer import format_op

    options = options_for(request.settings)
    if name not in (names := [stage.name for stage in python_stages(options)]):
        raise LoopweaveError(f"the target {options.target!r} has no stage {name!r}", hint=f"it has {', '.join(names)}")
    build = Build(request, [Mode.FAST])
    build.run_stages(stage := build.stages[names.index(name)])
    if stage.form is Form.MLIR:
        return format_op(build.loops.module)
    if stage.form is Form.LLVM:
        return build.llvm_text()
    target, optimises = options.gpu if options.target == "cuda" else options.cpu, is_optimised(build.loops, options)
    return machine_code.generate(build.llvm_text(), target, assembly=True, optimises=optimises).decode()
