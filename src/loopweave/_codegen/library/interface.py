"""The functions that a library's header declares. They must run on any processor, until one has checked it."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from enum import IntEnum, auto

from loopweave._codegen.library.processor import write_processor_check
from loopweave._codegen.library.tensors import (
    PORT_WORDS,
    TENSOR_WORDS,
    Field,
    data_of,
    field,
    port_table,
    write_tensor_routines,
)
from loopweave._codegen.library.weights import Mapped, count_instances, mapped, write_weight_mapping
from loopweave._codegen.llvm.addressing import Addressing, Register
from loopweave._codegen.llvm.text import Unit
from loopweave._codegen.word_routine import Word, WordRoutine
from loopweave._runtime.code import CHECK_PROCESSOR
from loopweave._runtime.container import FORMAT_VERSION
from loopweave._runtime.gpus import CUDA_PREFIX
from loopweave._runtime.native import NO_MEMORY
from loopweave._runtime.signature import BROKEN_ASSUMPTION, Signature, format_shape
from loopweave._support.symbolic import MAX_DIMENSION, Dim, substitute, symbol
from loopweave._target.cores import MAX_THREADS
from loopweave._target.cpu import Target

FUNCTIONS = ("signature", "create", "run", "destroy")
MESSAGE_BYTES = 1024
_POOL, _PROCESS, _MUTEX, _INSTANCE_WORDS = 0, 1, 2, 18
_AFFINITY_WORDS = 16


class Status(IntEnum):
    OK = 0
    BAD_ARGUMENT = auto()
    OUT_OF_MEMORY = auto()
    UNSUPPORTED_PROCESSOR = auto()
    DAMAGED = auto()
    GPU_FAILURE = auto()


def interface_unit(name: str, signature: Signature, target: Target, identity: bytes, weight_bytes: int) -> Unit:
    unit = Unit("interface")
    write_processor_check(unit, target)
    write_weight_mapping(unit, identity, weight_bytes)
    write_tensor_routines(unit)
    inputs, outputs = port_table(unit, signature.inputs), port_table(unit, signature.outputs)
    features = unit.string(" ".join([target.architecture, *target.needed_features]))
    table = unit.table([FORMAT_VERSION, features, len(signature.inputs), inputs, len(signature.outputs), outputs])
    (r := WordRoutine(unit)).finish(f"{name}_signature", result=r.word(table))
    _write_report(WordRoutine(unit))
    _write_create(WordRoutine(unit), name, weight_bytes)
    _write_destroy(WordRoutine(unit), name)
    _Run(unit, signature, inputs, outputs).write(name, weight_bytes)
    return unit


def _fail(r: WordRoutine, status: Status, template: str, *arguments: Word) -> None:
    with r.when("%error"):
        r.format("%error", MESSAGE_BYTES, template, *arguments)
    r.leave(status.value)


def _write_report(r: WordRoutine) -> None:
    """`lw_report(message, error)` gives the status for one of the runtime's messages."""
    for start, status in ((NO_MEMORY, Status.OUT_OF_MEMORY), (CUDA_PREFIX, Status.GPU_FAILURE)):
        with r.when(r.as_int(r.libc("strncmp", "%message", r.string(start), len(start))), "eq"):
            _fail(r, status, "%s", "%message")
    _fail(r, Status.BAD_ARGUMENT, "%s", "%message")
    r.finish("lw_report", "%message", "%error")


def _available_cores(r: WordRoutine) -> str:
    mask, count = r.scratch(_AFFINITY_WORDS), r.scratch(1)
    r.store(0, count)
    with (
        r.when(r.as_int(r.libc("sched_getaffinity", 0, 8 * _AFFINITY_WORDS, mask)), "eq"),
        r.each(_AFFINITY_WORDS) as n,
    ):
        r.store(r("add", r.load(count), r.libc("llvm.ctpop.i64", r.load(mask, n))), count)
    return r.libc("llvm.umax.i64", r.load(count), 1)


def _write_create(r: WordRoutine, name: str, weight_bytes: int) -> None:
    with r.when("%model", "eq"):
        _fail(r, Status.BAD_ARGUMENT, "the place for the model is null")
    r.store(0, "%model")
    with r.when(wanted := r.as_int("%threads"), "ugt", MAX_THREADS):
        _fail(r, Status.BAD_ARGUMENT, f"threads must be from 0 to {MAX_THREADS}")
    for problem, status in (
        (r.libc(CHECK_PROCESSOR), Status.UNSUPPORTED_PROCESSOR),
        (mapped(r, Mapped.PROBLEM), Status.DAMAGED),
    ):
        with r.when(problem):
            _fail(r, status, "%s", problem)
    threads = r.text.compute(f"select i1 {r.test(wanted)}, i64 {wanted}, i64 {_available_cores(r)}")
    with r.when(instance := r.libc("calloc", _INSTANCE_WORDS, 8)), r.when(pool := r.libc("lw_create", threads)):
        count_instances(r, 1)
        r.store(pool, instance, _POOL)
        r.store(r.as_int(r.libc("getpid")), instance, _PROCESS)
        r.libc("pthread_mutex_init", r.at(instance, _MUTEX), 0)
        with r.when(message := r.libc("lw_prepare", pool, mapped(r, Mapped.WEIGHTS), weight_bytes)):
            reported = r.libc("lw_report", message, "%error")
            r.libc(f"{name}_destroy", instance)
            r.leave(reported)
        r.store(instance, "%model")
        r.leave()
    r.libc("free", instance)
    _fail(r, Status.OUT_OF_MEMORY, NO_MEMORY)
    r.finish(f"{name}_create", "%threads", "%model", "%error")


def _is_forked(r: WordRoutine) -> str:
    return r("xor", r.load("%model", _PROCESS), r.as_int(r.libc("getpid")))


def _write_destroy(r: WordRoutine, name: str) -> None:
    """After a fork the pool's threads are gone, so waiting for them would hang."""
    with r.when("%model"), r.when(_is_forked(r), "eq"):
        r.libc("lw_destroy", r.load("%model", _POOL))
        r.libc("pthread_mutex_destroy", r.at("%model", _MUTEX))
        r.libc("free", "%model")
        count_instances(r, -1)
    r.finish(f"{name}_destroy", "%model")


class _Run:
    """Does natively what `Model.run` does before and after the model's own code."""

    def __init__(self, unit: Unit, signature: Signature, inputs: str, outputs: str) -> None:
        self.r, self.signature = WordRoutine(unit), signature
        self.inputs, self.outputs = self.r.word(inputs), self.r.word(outputs)
        self.sizes: dict[str, Dim] = {}
        self.addressing = Addressing(self.r.text)
        self.shape = self.r.scratch(max((len(port.shape) for port in signature.outputs), default=0) + 1)

    def size(self, size: Dim) -> str:
        return self.addressing.index(substitute(size, self.sizes.__getitem__))

    def write(self, name: str, weight_bytes: int) -> None:
        r, signature, count = self.r, self.signature, len(self.signature.outputs)
        with r.when("%outputs"):
            r.libc("memset", "%outputs", 0, 8 * count)
        for pointer in ("%model", *["%inputs"] * bool(signature.inputs), "%outputs"):
            with r.when(pointer, "eq"):
                _fail(r, Status.BAD_ARGUMENT, f"the argument '{pointer[1:]}' is null")
        with r.when(_is_forked(r)):
            _fail(r, Status.BAD_ARGUMENT, "this model was created before a fork; create another in this process")
        tensors = [*map(self._accept, range(len(signature.inputs)))]
        for guard in signature.guards:
            with r.when(self.size(guard.constraint), "ne" if guard.exact else "slt"):
                _fail(r, Status.BAD_ARGUMENT, "%s", r.string(BROKEN_ASSUMPTION * guard.assumed + guard.message))
        if not signature.returns_outputs:
            tensors += [self._new_output(n, self.size, lambda: None) for n in range(count)]
        words: list[Word] = [word for tensor in tensors for word in (data_of(r, tensor), self._bytes(tensor))]
        words += [mapped(r, Mapped.WEIGHTS), weight_bytes, *(self.size(symbol(each)) for each in signature.symbols)]
        array = r.scratch(len(words) + sum(1 + len(port.shape) for port in signature.outputs))
        for position, word in enumerate(words):
            r.store(word, array, position)

        def unlock() -> None:
            r.libc("pthread_mutex_unlock", r.at("%model", _MUTEX))

        r.libc("pthread_mutex_lock", r.at("%model", _MUTEX))
        with r.when(message := r.libc("lw_run", r.load("%model", _POOL), array)):
            status = r.libc("lw_report", message, "%error")
            unlock()
            self._drop_outputs()
            r.leave(status)
        results = (r.load(array, position) for position in itertools.count(len(words)))
        for number in range(count) if signature.returns_outputs else ():
            data = next(results)
            tensor = self._new_output(number, lambda size: size if isinstance(size, int) else next(results), unlock)
            r.libc("memcpy", data_of(r, tensor), data, self._bytes(tensor))
        unlock()
        r.finish(f"{name}_run", "%model", "%inputs", "%outputs", "%error")

    def _bytes(self, tensor: Word) -> str:
        return self.r.libc("lw_bytes", field(self.r, tensor, Field.RANK_AND_TYPE), field(self.r, tensor, Field.SHAPE))

    def _accept(self, number: int) -> str:
        r, port = self.r, self.signature.inputs[number]
        tensor, wanted = (
            r.at("%inputs", number * TENSOR_WORDS),
            r.string(f"input {port.name!r} must be {port.dtype}{format_shape(port.shape)}"),
        )
        with r.when(problem := r.libc("lw_objection", tensor, r.at(self.inputs, number * PORT_WORDS))):
            _fail(r, Status.BAD_ARGUMENT, "%s, but %s", wanted, problem)
        for axis, name in ((axis, str(size)) for axis, size in enumerate(port.shape) if not isinstance(size, int)):
            found = r.load(field(r, tensor, Field.SHAPE), axis)
            if name not in self.sizes:
                self.sizes[name] = symbol(Register(found, (0, MAX_DIMENSION)))
                continue
            with r.when(found, "ne", known := self.size(symbol(name))):
                _fail(r, Status.BAD_ARGUMENT, "%s, but %s is both %ld and %ld", wanted, r.string(name), known, found)
        return tensor

    def _new_output(self, number: int, value_of: Callable[[Dim], Word], before_failing: Callable[[], None]) -> str:
        r = self.r
        for axis, size in enumerate(self.signature.outputs[number].shape):
            r.store(value_of(size), self.shape, axis)
        with r.when(tensor := r.libc("lw_new_tensor", r.at(self.outputs, number * PORT_WORDS), self.shape), "eq"):
            before_failing()
            self._drop_outputs()
            _fail(r, Status.OUT_OF_MEMORY, f"{NO_MEMORY} for the outputs")
        r.store(tensor, "%outputs", number)
        return tensor

    def _drop_outputs(self) -> None:
        with self.r.each(len(self.signature.outputs)) as number:
            self.r.libc("free", self.r.load("%outputs", number))
            self.r.store(0, "%outputs", number)
