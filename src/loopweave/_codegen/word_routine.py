"""Writes native routines in which every value is an i64. The C ABI passes pointers and handles alike."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from loopweave._codegen.llvm.text import FunctionText, Unit

Word = str | int


class WordRoutine:
    def __init__(self, unit: Unit) -> None:
        self.text = FunctionText(unit, ["i64"])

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

    def test(self, lhs: Word, predicate: str = "ne", rhs: Word = 0) -> str:
        return self(f"icmp {predicate}", lhs, rhs)

    def when(self, lhs: Word, predicate: str = "ne", rhs: Word = 0) -> AbstractContextManager[None]:
        return self.text.only_if(self.test(lhs, predicate, rhs))

    def leave(self, result: Word = 0) -> None:
        self.text.line(f"ret i64 {result}")
        self.text.label(self.text.fresh("unreached"))

    @contextmanager
    def each(self, count: Word) -> Iterator[str]:
        with self.text.loop("0", str(count), "1") as (index, _):
            yield index

    def libc(self, name: str, *arguments: Word) -> str:
        return self.text.call("i64", name, [("i64", str(argument)) for argument in arguments])

    def as_int(self, word: Word) -> str:
        """What a C `int` left in a word."""
        return self("and", word, 2**32 - 1)

    def format(self, buffer: Word, size: int, template: str, *arguments: Word) -> None:
        self.text.unit.declarations["snprintf"] = "declare i32 @snprintf(i64, i64, i64, ...)"
        words = ", ".join(f"i64 {word}" for word in (buffer, size, self.string(template), *arguments))
        self.text.compute(f"call i32 (i64, i64, i64, ...) @snprintf({words})")

    def scratch(self, words: int) -> str:
        return self.word(self.text.stack_slot("i64", words))

    def finish(self, name: str, *parameters: str, result: Word = 0) -> None:
        self.text.finish(f"@{name}", [("i64", parameter) for parameter in parameters], [("i64", str(result))])
