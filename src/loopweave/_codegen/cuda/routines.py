"""Writes the routines of the CUDA runtime."""

from __future__ import annotations

from contextlib import AbstractContextManager
from enum import IntEnum, auto

from loopweave._codegen.llvm.frame import WORKER
from loopweave._codegen.llvm.text import Unit
from loopweave._codegen.word_routine import Word, WordRoutine
from loopweave._runtime.gpus import CUDA_PREFIX
from loopweave._runtime.native import NO_MEMORY

MAX_ARGUMENTS = 11
MESSAGE_BYTES = 1024


class State(IntEnum):
    """The words of a model's state on a device. Those from `MESSAGE` on hold an error's text."""

    LIBRARY = 0
    DEVICE = auto()
    CONTEXT = auto()
    STREAM = auto()
    STATUS = auto()
    """Page-locked host memory that kernels write to."""
    WEIGHTS = auto()
    MODULES = auto()
    FUNCTIONS = auto()
    SLOTS = auto()
    """An address and a capacity for each buffer."""
    SLOT_COUNT = auto()
    NEXT_SLOT = auto()
    GRAPHS = auto()
    """For each remembered set of sizes: whether the entry is in use, its executable graph or 0, and the sizes."""
    NEXT_GRAPH = auto()
    RECORDING = auto()
    """The entry of `GRAPHS` that the stream is being captured for, or 0."""
    IS_CURRENT = auto()
    ANSWER = auto()
    """Where a driver call puts its result."""
    SECOND_ANSWER = auto()
    MESSAGE = auto()


class Fact(IntEnum):
    """The words of `@lw_cuda_facts`, which describe the model to the runtime."""

    CAPABILITY = 0
    IS_MANAGED = auto()
    """Whether host code touches the buffers too."""
    WAITS = auto()
    """Whether each launch is waited for."""
    SLOTS = auto()
    SIZES = auto()
    IMAGE_COUNT = auto()
    IMAGES = auto()
    KERNEL_COUNT = auto()
    KERNELS = auto()
    """The number of its image and its name, for each."""
    ASSERT_MESSAGES = auto()


class Routine(WordRoutine):
    """Each takes the worker first, and returns a word."""

    def __init__(self, unit: Unit) -> None:
        super().__init__(unit)
        self.field = self.text.compute(f"ptrtoint ptr {self.text.call('ptr', 'lw_device_field', [WORKER])} to i64")

    def address(self, name: State) -> str:
        return self.at(self.load(self.field), name.value)

    def __getitem__(self, name: State | Fact) -> str:
        if isinstance(name, State):
            return self.load(self.address(name))
        self.text.unit.declarations["lw_cuda_facts"] = "@lw_cuda_facts = external constant i64"
        return self.load(self.word("@lw_cuda_facts"), name.value)

    def __setitem__(self, name: State, value: Word) -> None:
        self.store(value, self.address(name))

    def failed(self) -> str:
        return self.text.compute(f"zext i1 {self.text.call('i1', 'lw_failed', [WORKER])} to i64")

    def unless_failed(self) -> AbstractContextManager[None]:
        return self.when(self.failed(), "eq")

    def leave_if_failed(self) -> None:
        with self.when(self.failed()):
            self.leave()

    def run(self, name: str, *arguments: Word) -> str:
        return self.text.call("i64", f"lw_cuda_{name}", [WORKER, *(("i64", str(word)) for word in arguments)])

    def driver(self, name: str, *arguments: Word, even_after_failure: bool = False) -> None:
        """A call of the driver, which fails the run unless it succeeds."""
        with self.when(0 if even_after_failure else self.failed(), "eq"):
            self.run("check", self.string(name), self.attempt(name, *arguments))

    def attempt(self, name: str, *arguments: Word) -> str:
        """A call of the driver that gives its status."""
        return self.run("call", self.string(name), *arguments, *[0] * (MAX_ARGUMENTS - len(arguments)))

    def ask(self, name: str, *arguments: Word) -> str:
        """What a call gives through its first argument, or 0 if it fails."""
        self[State.ANSWER] = 0
        self.driver(name, self.address(State.ANSWER), *arguments)
        return self("mul", self[State.ANSWER], self("xor", self.failed(), 1))

    def fail_with(self, message: Word) -> None:
        self.text.call("void", "lw_fail", [WORKER, ("ptr", self.pointer(message))])

    def fail(self, template: str, *arguments: Word) -> None:
        """Only a run's first error is kept."""
        with self.unless_failed():
            self.format(buffer := self.address(State.MESSAGE), MESSAGE_BYTES, CUDA_PREFIX + template, *arguments)
            self.fail_with(buffer)

    def allocate(self, words: Word) -> str:
        """Zeroed host memory. The routine ends if there is none."""
        memory = self.libc("calloc", self("add", words, 1), 8)
        with self.when(memory, "eq"):
            self.fail_with(self.string(NO_MEMORY))
            self.leave()
        return memory
