"""Writes the routines of the CUDA runtime. Pointers and handles are i64 here, which the C ABI passes alike."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import IntEnum, auto

from loopweave._codegen.frame import WORKER
from loopweave._codegen.llvm_text import FunctionText, Unit
from loopweave._runtime.native import CUDA_PREFIX

Word = str | int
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
    COMPLAINTS = auto()


class Routine:
    """Each takes the worker first, and returns a word."""

    def __init__(self, unit: Unit) -> None:
        self.text = FunctionText(unit, ["i64"])
        self.field = self.text.compute(f"ptrtoint ptr {self.text.call('ptr', 'lw_device_field', [WORKER])} to i64")

    def __call__(self, instruction: str, *operands: Word) -> str:
        return self.text.compute(f"{instruction} i64 {', '.join(map(str, operands))}")

    def pointer(self, word: Word) -> str:
        return self.text.compute(f"inttoptr i64 {word} to ptr")

    def word(self, pointer: str) -> str:
        return self.text.compute(f"ptrtoint ptr {pointer} to i64")

    def string(self, text: str) -> str:
        return self.word(self.text.unit.string(text))

    def at(self, base: Word, index: Word) -> str:
        return self("add", base, self("mul", index, 8))

    def load(self, base: Word, index: Word = 0) -> str:
        return self.text.compute(f"load i64, ptr {self.pointer(self.at(base, index))}")

    def store(self, value: Word, base: Word, index: Word = 0) -> None:
        self.text.line(f"store i64 {value}, ptr {self.pointer(self.at(base, index))}")

    def address(self, name: State) -> str:
        return self.at(self.load(self.field), name.value)

    def __getitem__(self, name: State | Fact) -> str:
        if isinstance(name, State):
            return self.load(self.address(name))
        self.text.unit.declarations["lw_cuda_facts"] = "@lw_cuda_facts = external constant i64"
        return self.load(self.word("@lw_cuda_facts"), name.value)

    def __setitem__(self, name: State, value: Word) -> None:
        self.store(value, self.address(name))

    def test(self, lhs: Word, predicate: str = "ne", rhs: Word = 0) -> str:
        return self(f"icmp {predicate}", lhs, rhs)

    def when(self, lhs: Word, predicate: str = "ne", rhs: Word = 0) -> AbstractContextManager[None]:
        return self.text.only_if(self.test(lhs, predicate, rhs))

    def failed(self) -> str:
        return self.text.compute(f"zext i1 {self.text.call('i1', 'lw_failed', [WORKER])} to i64")

    def unless_failed(self) -> AbstractContextManager[None]:
        return self.when(self.failed(), "eq")

    def leave(self, result: Word = 0) -> None:
        self.text.line(f"ret i64 {result}")
        self.text.label(self.text.fresh("unreached"))

    def leave_if_failed(self) -> None:
        with self.when(self.failed()):
            self.leave()

    @contextmanager
    def each(self, count: Word) -> Iterator[str]:
        with self.text.loop("0", str(count), "1") as (index, _):
            yield index

    def libc(self, name: str, *arguments: Word) -> str:
        return self.text.call("i64", name, [("i64", str(argument)) for argument in arguments])

    def as_int(self, word: Word) -> str:
        """What a C `int` left in a word."""
        return self("and", word, 2**32 - 1)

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
            buffer, words = self.address(State.MESSAGE), "".join(f", i64 {word}" for word in arguments)
            self.text.unit.declarations["snprintf"] = "declare i32 @snprintf(i64, i64, i64, ...)"
            fixed = f"i64 {buffer}, i64 {MESSAGE_BYTES}, i64 {self.string(CUDA_PREFIX + template)}"
            self.text.compute(f"call i32 (i64, i64, i64, ...) @snprintf({fixed}{words})")
            self.fail_with(buffer)

    def allocate(self, words: Word) -> str:
        """Zeroed host memory. The routine ends if there is none."""
        memory = self.libc("calloc", self("add", words, 1), 8)
        with self.when(memory, "eq"):
            self.fail_with(self.string("out of memory"))
            self.leave()
        return memory
