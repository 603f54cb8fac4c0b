"""Seeded random Python loop programs.

Each takes the matrices `a`, `b` and `c`, the vectors `x` and `y`, the subscripts `p`, a size `n` that no array is
shorter than, a small integer `k` and a float `alpha`. Most subscripts stay in range, some wrap, and a few fail.
"""

import random
from contextlib import contextmanager
from dataclasses import dataclass

MATRICES, VECTORS = ("a", "b", "c"), ("x", "y")
HEADER = """import math

import numpy as np


def clamp(value, low=0, high=3):
    if value < low:
        return low
    return high if value > high else value


def program(a, b, c, x, y, p, n, k, alpha):"""
_MAX_LOOPS = 3


@dataclass(frozen=True)
class Index:
    """A variable that stays `below` above 0 and `above` under `n - 1`."""

    name: str
    below: int = 0
    above: int = 0


class Writer:
    """The lines of a program, and random expressions over what is in scope at their end."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.depth, self.loops = [], 1, 0
        self.indices, self.scalars, self.counters = [], [], []
        self.matrices, self.vectors = list(MATRICES), list(VECTORS)
        self.has_floats = self.chance(0.7)
        self.is_wild = self.chance(0.25)
        """Whether subscripts may wrap and fail."""
        self._names = 0

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *options):
        return self.random.choice(options)

    def fresh(self, stem):
        self._names += 1
        return f"{stem}{self._names}"

    def line(self, text):
        self.lines.append("    " * self.depth + text)

    @contextmanager
    def block(self, header, *indices):
        self.line(header)
        saved = [list(names) for names in (self.indices, self.scalars, self.counters, self.matrices, self.vectors)]
        is_loop = header.startswith(("for", "while"))
        self.indices += indices
        self.depth, self.loops = self.depth + 1, self.loops + is_loop
        yield
        self.depth, self.loops = self.depth - 1, self.loops - is_loop
        self.indices, self.scalars, self.counters, self.matrices, self.vectors = saved

    @contextmanager
    def loop(self, margin=0, *, is_plain=False):
        """Gives the name of its variable."""
        name, end = self.fresh("i"), f"n - {margin}" if margin else "n"
        spans = [f"range({margin}, {end})"] * 8
        if not is_plain:
            spans += [f"range(n - {margin + 1}, {margin - 1}, -1)", f"reversed(range({margin}, {end}))"]
            spans += [f"range({margin}, {end}, {self.pick(2, 3)})", f"range(n - {margin + 1}, {margin - 1}, -2)"]
            spans += [f"range({margin}, min({end}, {margin + self.pick(0, 1, 3, 5)}))"]
            for outer in self.indices[-2:]:
                spans += [f"range({margin}, min({outer.name} + {self.pick(0, 1)}, {end}))"] * 2
                spans += [f"range({outer.name} + {margin + self.pick(0, 1)}, {end})"] * 2
                spans += [f"range(max({outer.name} - 2, {margin}), min({outer.name} + 3, {end}))"]
                spans += [f"range(p[{outer.name}] + {margin}, min(p[{outer.name}] + 4, {end}))"]
            spans += [f"range({margin}, {end}, k)"] if self.is_wild else []
        with self.block(f"for {name} in {self.pick(*spans)}:", Index(name, margin, margin)):
            yield name

    def subscript(self, index=None):
        if not self.indices:
            return self.pick("0", "-1", "n - 1", "n // 2")
        index = index or self.pick(*self.indices, self.indices[-1])
        name = index.name
        if self.is_wild and self.chance(0.1):
            return self.pick(
                f"{name} - 1", f"-{name}", f"{name} + k", f"{name} + 1", "k", f"p[{name}] - 2", f"2 * {name} - n"
            )
        if self.chance(0.85):
            shift = self.random.randint(-index.below, index.above)
            return f"{name} + {shift}" if shift > 0 else f"{name} - {-shift}" if shift else name
        other, distance = self.pick(*self.indices).name, self.pick(1, 2)
        return self.pick(
            *(f"n - 1 - {name}", f"{name} // 2", f"({name} + {distance}) % n", f"({name} - {distance}) % n"),
            *(f"min({name} + {distance}, n - 1)", f"max({name} - {distance}, 0)", f"min(max({name} + k, 0), n - 1)"),
            *(
                f"p[{name}]",
                f"({name} + {other}) // 2",
                f"abs({name} - {other})",
                f"({name} * 3 + {other}) % n",
                "0",
                "-1",
            ),
            f"{name} - 1 if {name} > 0 else n - 1",
        )

    def element(self, matrices=None):
        if matrices is None and self.chance(0.3):
            return f"{self.pick(*self.vectors)}[{self.subscript()}]"
        axes = self.indices[-2:] if len(self.indices) > 1 and self.chance(0.7) else [None, None]
        row, column = (self.subscript(index) for index in (axes[::-1] if self.chance(0.15) else axes))
        name = self.pick(*(matrices or self.matrices))
        return f"{name}[{row}][{column}]" if self.chance(0.05) else f"{name}[{row}, {column}]"

    def integer(self, depth=2):
        if depth == 0 or self.chance(0.4):
            return self.pick(*(index.name for index in self.indices), *self.counters, "k", "n", "1", "2", "3")
        left, right = self.integer(depth - 1), self.integer(depth - 1)
        return self.pick(
            *(f"({left} {operator} {right})" for operator in "+-*&|^"),
            *(f"({left} // {self.pick(2, 3, -2)})", f"({left} % {self.pick(2, 5, -3)})", f"({left} >> 1)"),
            *(f"min({left}, {right})", f"max({left}, {right})", f"abs({left})", f"int(p[{self.subscript()}])"),
            f"({left} {self.pick('//', '%')} {right})" if self.is_wild else f"({left} // (abs({right}) + 1))",
        )

    def number(self, depth=2):
        if depth == 0 or self.chance(0.25):
            leaves = [self.element() for _ in range(5)] + self.scalars * 2 + [self.pick("1", "2", "3")]
            return self.pick(*leaves, *(["alpha", "0.5", self.integer(1)] if self.has_floats else []))
        left, right = self.number(depth - 1), self.number(depth - 1)
        options = [f"({left} {operator} {right})" for operator in "+++--*"]
        options += [f"min({left}, {right})", f"max({left}, {right})", f"abs({left})", f"clamp({left})"]
        options += [f"({left} if {self.condition(depth - 1)} else {right})", f"np.maximum({left}, {right})"]
        if self.has_floats:
            options += [f"({left} * 0.25)", f"({left} / 2)", f"(-{left})", f"np.float32({left})", f"float({left})"]
            options += [self.pick(f"math.sqrt(abs({left}))", f"np.floor({left})", f"({left} / (abs({right}) + 1))")]
        else:
            options += [f"({left} // 2)", f"({left} % 7)", f"({left} ^ {right})", f"({left} & 15)"]
        return self.pick(*options)

    def condition(self, depth=1):
        relation = self.pick("<", "<=", ">", ">=", "==", "!=")
        if depth and self.chance(0.3):
            left, right = self.condition(depth - 1), self.condition(depth - 1)
            return self.pick(f"({left} and {right})", f"({left} or {right})", f"(not {left})")
        if self.chance(0.5):
            return f"({self.integer(1)} {relation} {self.integer(1)})"
        return f"({self.element()} {relation} {self.pick(self.number(0), '1')})"

    def tamed(self, text):
        """Python's integers must stay within 64 bits, and floats should stay exact for a while."""
        return f"min(max({text}, -50), 50)" if self.has_floats else f"{text} % 23"


class Statements(Writer):
    """Any nesting of any statements."""

    def statements(self, most=3):
        for _ in range(self.random.randint(1, most)):
            kinds = [self.store] * 4 + [self.assign] * 2 + [self.count, self.whole_array]
            if self.depth < 5:
                kinds += [self.branch] * 2
            if self.depth < 5 and self.loops < _MAX_LOOPS:
                kinds += [self.for_range] * (7 - 2 * self.loops) + [self.for_items, self.while_loop]
            kinds += [self.jump] if self.loops else []
            self.pick(*kinds)()

    def store(self):
        if self.chance(0.08):
            first, second = self.element(), self.element()
            self.line(f"{first}, {second} = {second}, {first}")
        elif self.chance(0.5):
            self.line(f"{self.element()} = {self.tamed(self.number())}")
        else:
            self.line(f"{self.element()} {self.pick('+=', '-=')} {self.tamed(self.number(1))}")

    def assign(self):
        if self.scalars and self.chance(0.7):
            name = self.pick(*self.scalars)
            self.line(self.pick(f"{name} += {self.element()}", f"{name} = {self.tamed(self.number())}"))
        else:
            name = self.fresh("s")
            self.line(f"{name} = {self.pick('0', '0.0' if self.has_floats else '1', self.number(1))}")
            self.scalars.append(name)

    def count(self):
        if self.counters and self.chance(0.7):
            name = self.pick(*self.counters)
            self.line(self.pick(f"{name} += 1", f"{name} -= k", f"{name} = {self.integer()} % 101"))
        else:
            self.line(f"{(name := self.fresh('m'))} = {self.integer(1)} % 101")
            self.counters.append(name)

    def branch(self):
        for header in (f"if {self.condition()}:", f"elif {self.condition()}:", "else:")[: self.pick(1, 1, 2, 3)]:
            with self.block(header):
                self.statements(2)

    def jump(self):
        with self.block(f"if {self.condition()}:"):
            rare = ["raise ValueError('odd')"] if self.is_wild else []
            self.line(self.pick("continue", "continue", "break", "break", f"return {self.number(1)}", *rare))

    def for_range(self):
        with self.loop(self.pick(0, 0, 1, 2)):
            self.statements()
        if self.chance(0.05):
            with self.block("else:"):
                self.store()

    def for_items(self):
        index, item = self.fresh("i"), self.fresh("v")
        vector = self.pick(f"{self.pick(*self.vectors)}[:n]", f"{self.pick(*self.matrices)}[{self.subscript()}, :n]")
        items = self.pick(f"enumerate({vector})", f"zip(range(n), {vector}[::-1])", f"enumerate(reversed({vector}))")
        with self.block(f"for {index}, {item} in {items}:", Index(index)):
            self.scalars.append(item)
            self.statements()

    def while_loop(self):
        name = self.fresh("w")
        self.line(f"{name} = {self.pick('n', f'int(p[{self.subscript()}])')}")
        with self.block(f"while {name} > 0{self.pick('', '', f' and {self.condition(0)}')}:", Index(name)):
            self.line(self.pick(f"{name} -= 1", f"{name} //= 2", f"{name} = max({name} - 3, 0)"))
            self.statements(2)

    def line_view(self, length):
        """A view with `n - length` elements."""
        start = self.random.randint(0, length)
        part = f"{start}:max(n - {length - start}, 0)"
        matrix = self.pick(*self.matrices)
        view = self.pick(
            f"{self.pick(*self.vectors)}[{part}]",
            f"{matrix}[{self.subscript()}, {part}]",
            f"{matrix}[{part}, {self.subscript()}]",
        )
        return f"{view}[::-1]" if self.chance(0.15) else view

    def plane_view(self, length):
        parts = (f"{(start := self.random.randint(0, length))}:max(n - {length - start}, 0)" for _ in range(2))
        return f"{self.pick(*self.matrices)}[{', '.join(parts)}]{self.pick('', '', '', '.T', '[::-1]')}"

    def whole_array(self):
        length = self.pick(0, 1, 2)
        view = self.plane_view if self.loops < 2 and self.chance(0.5) else self.line_view
        first, second, line = view(length), view(length), self.line_view(length)
        value = self.pick(
            *(first, f"{first} - {second}", f"np.minimum({first} + {line}, 9)", f"np.where({first} > 1, {second}, 2)"),
            *(f"np.clip({first} * {second}, 0, 9)", f"({first} @ {line}) % 7", f"{first}.sum(axis=0) % 7"),
        )
        if self.scalars and self.chance(0.2):
            self.line(f"{self.pick(*self.scalars)} = ({value}).sum() % 11")
        else:
            self.line(f"{view(length)}[...] = {value}")


class RandomPython(Statements):
    """Mostly the nests that people write, and that the scheduler acts on."""

    def __init__(self, seed):
        super().__init__(seed)
        shapes = [self.stencil, self.time_loop, self.product, self.triangular, self.reduction, self.pipeline] * 2
        shapes += [self.histogram, self.divergent, self.sparse, self.window, self.search, self.rebinding]
        for _ in range(self.pick(1, 1, 2, 3)):
            self.pick(*shapes, *[self.statements] * 7)()
        results = [*self.scalars, *self.counters, *self.matrices[len(MATRICES) :], *self.vectors[len(VECTORS) :]]
        self.line(f"return {', '.join(self.random.sample(results, min(len(results), 3)))}")
        self.text = "\n".join([HEADER, *self.lines, ""])

    def _neighbours(self, source, names, margin):
        def shifted(name):
            return f"{name} + {self.random.randint(-margin, margin)}"

        terms = " + ".join(f"{source}[{', '.join(map(shifted, names))}]" for _ in range(self.pick(2, 3, 4)))
        return f"({terms}) * 0.25" if self.has_floats else f"({terms}) // 4"

    def stencil(self, source=None, target=None, margin=None):
        margin = self.pick(1, 1, 2) if margin is None else margin
        source, target = source or self.pick(*self.matrices), target or self.pick(*self.matrices)
        is_plain = self.chance(0.8)
        with self.loop(margin, is_plain=is_plain) as i:
            if source in self.vectors:
                self.line(f"{target}[{i}] = {self._neighbours(source, [i], margin)}")
                return
            with self.loop(margin, is_plain=is_plain) as j:
                self.line(f"{target}[{i}, {j}] = {self._neighbours(source, [i, j], margin)}")
                if self.chance(0.1):
                    self.store()

    def time_loop(self):
        first, second = self.random.sample(self.pick(self.matrices, self.matrices, self.vectors), 2)
        margin, style = self.pick(1, 1, 2), self.pick("back", "back", "swap", "in place", "copy")
        with self.block(f"for {self.fresh('t')} in range({self.pick('k + 2', '3', '6', 'n // 4')}):"):
            self.stencil(first, first if style == "in place" else second, margin)
            if style == "swap":
                self.line(f"{first}, {second} = {second}, {first}")
            elif style == "copy":
                part = ", ".join([f"{margin}:n"] * (1 + (first in self.matrices)))
                self.line(f"{first}[{part}] = {second}[{part}]")
            elif style == "back":
                self.stencil(second, first, margin)

    def temporary(self, rank, function="zeros"):
        name = self.fresh("u")
        self.line(f"{name} = np.{function}({'(n, n)' if rank == 2 else 'n'}, {self.pick(*MATRICES)}.dtype)")
        return name

    def product(self):
        left, right = self.pick(*self.matrices), self.pick(*self.matrices)
        others = [name for name in self.matrices if name not in (left, right)]
        target = self.temporary(2) if self.chance(0.3) else self.pick(*others)
        is_plain, scale = self.chance(0.75), self.pick("", "", "alpha * " if self.has_floats else "2 * ")
        with self.loop(is_plain=is_plain) as i, self.loop(is_plain=is_plain) as second:
            style = self.pick("in memory", "in memory", "scaled", "scalar")
            if style != "in memory":
                self.line(f"{target}[{i}, {second}] *= 2" if style == "scaled" else "total = 0")
            with self.loop(is_plain=is_plain) as third:
                j, m = (third, second) if style == "in memory" and self.chance(0.5) else (second, third)
                factors = (
                    self.pick(f"{name}[{u}, {v}]", f"{name}[{v}, {u}]") for name, u, v in ((left, i, m), (right, m, j))
                )
                self.line(f"{'total' if style == 'scalar' else f'{target}[{i}, {j}]'} += {scale}{' * '.join(factors)}")
            if style == "scalar":
                self.line(f"{target}[{i}, {j}] = {self.pick('total', self.tamed('total'))}")
        self.matrices += [target] if target not in self.matrices else []

    def triangular(self):
        matrix, vector = self.pick(*self.matrices), self.pick(*self.vectors)
        with self.loop() as i:
            span = self.pick(f"range({i})", f"range({i} + 1, n)", f"range({i} + 1)", "range(n)")
            with self.block(f"for {(j := self.fresh('i'))} in {span}:", Index(j)):
                if self.chance(0.4):
                    self.line(f"{vector}[{i}] = {self.tamed(f'({vector}[{i}] - {matrix}[{i}, {j}] * {vector}[{j}])')}")
                    return
                span = self.pick(f"range({j})", f"range({i}, n)", "range(n)")
                with self.block(f"for {(m := self.fresh('i'))} in {span}:", Index(m)):
                    u, v, w = self.random.sample([i, j, m], 3)
                    own, pair = f"{matrix}[{u}, {v}]", (f"{matrix}[{u}, {w}]", f"{matrix}[{w}, {v}]")
                    shortest = f"min({own}, abs({pair[0]}) + abs({pair[1]}))"
                    self.line(f"{own} = {self.pick(shortest, self.tamed(f'({own} - {pair[0]} * {pair[1]})'))}")

    def _accumulate(self, total):
        term = self.number(1)
        self.line(
            self.pick(*[f"{total} += {term}"] * 3, f"{total} = max({total}, {term})", f"{total} = min({total}, {term})")
        )

    def reduction(self):
        total, start = self.fresh("s"), self.pick("0", "0.0" if self.has_floats else "1", "a.dtype.type(0)")
        style, vector = self.pick("all", "rows", "memory", "position"), self.pick(*self.vectors)
        self.line(f"{total} = {start}")
        self.line(f"{(place := self.fresh('m'))} = -1")
        with self.loop() as i:
            if style == "rows":
                self.line(f"{total} = {start}")
            with self.loop() as j:
                if style == "position":
                    with self.block(f"if {(element := self.element())} > {total}:"):
                        self.line(f"{total}, {place} = {element}, {j}")
                elif self.chance(0.2):
                    with self.block(f"if {self.condition()}:"):
                        self._accumulate(total)
                else:
                    self._accumulate(f"{vector}[{self.pick(i, j)}]" if style == "memory" else total)
            if style == "rows":
                with self.loop(is_plain=True) as j:
                    self.line(f"{self.pick(*self.matrices)}[{i}, {j}] -= {self.tamed(total)}")
        self.scalars.append(total)
        self.counters.append(place)

    def pipeline(self):
        source, kept = self.pick(*self.matrices), []
        for margin in range(self.pick(1, 2, 3)):
            stage, reach = self.temporary(2, self.pick("zeros", "ones")), min(margin, 1)
            with self.loop(margin, is_plain=True) as i, self.loop(margin, is_plain=True) as j:
                self.line(f"{stage}[{i}, {j}] = {self._neighbours(source, [i, j], reach)}")
            source, kept = stage, [*kept, stage]
        self.stencil(source, self.pick(*self.matrices))
        self.matrices += self.random.sample(kept, self.pick(0, 0, 1))

    def histogram(self):
        counts, amount = self.temporary(1), self.pick("1", self.element() if not self.indices else "1")
        with self.loop() as i, self.loop():
            place = self.pick(f"int({self.tamed(self.element())}) % n", f"p[{i}]", f"p[{self.subscript()}] // 2")
            with self.block(f"if {self.pick('True', self.condition())}:"):
                self.line(f"{counts}[{place}] += {amount}")
        self.vectors.append(counts)

    def divergent(self):
        with self.loop() as i:
            self.line(f"value, steps = {self.pick(f'{i} + 1', f'int(p[{i}]) + 1')}, 0")
            with self.block(self.pick("while value != 1:", "while value > 1 and steps < 9:", "for _ in range(12):")):
                if self.chance(0.5):
                    with self.block(f"if {self.pick('value % 5 == 0', f'{self.element()} > value')}:"):
                        self.line("break")
                self.line("value = value // 2 if value % 2 == 0 else 3 * value + 1")
                self.line("steps += 1")
            self.line(f"{self.pick(*self.vectors)}[{i}] = steps")

    def sparse(self):
        source, target = self.random.sample(self.vectors, 2)
        with self.block(f"for {(i := self.fresh('i'))} in range(n - 1):", Index(i, 0, 1)):
            self.line("total = 0")
            with self.block(f"for {(j := self.fresh('i'))} in range(p[{i}], p[{i} + 1]):", Index(j)):
                self.line(f"total += {self.element()} * {source}[p[{j}]]")
            self.line(f"{target}[{i}] = total")

    def window(self):
        source, target = self.random.sample(self.matrices, 2)
        reach, style = self.pick("1", "2", "abs(k)"), self.pick("clamp", "skip", "wrap")
        with self.loop(is_plain=True) as i, self.loop(is_plain=True) as j:
            self.line("total = 0")
            with self.block(f"for di in range(-{reach}, {reach} + 1):"), self.block("for dj in range(-1, 2):"):
                self.line(f"row, column = {i} + di, {j} + dj")
                if style == "skip":
                    with self.block("if row < 0 or row >= n or not 0 <= column < n:"):
                        self.line("continue")
                elif style == "wrap":
                    self.line("row, column = row % n, column % n")
                else:
                    self.line("row, column = min(max(row, 0), n - 1), clamp(column, high=n - 1)")
                self.line(f"total += {source}[row, column]")
            self.line(f"{target}[{i}, {j}] = total")

    def search(self):
        with self.loop() as i:
            self.line("low, high = 0, n")
            with self.block("while low < high:"):
                self.line("middle = (low + high) // 2")
                with self.block(f"if x[middle] < {self.element()}:"):
                    self.line("low = middle + 1")
                with self.block("else:"):
                    self.line("high = middle")
            self.line(f"y[{i}] = low")

    def rebinding(self):
        old, new = self.fresh("u"), self.fresh("u")
        self.line(f"{old} = {self.pick('x[:n]', 'x[:n].copy()')}")
        self.line(f"{new} = {self.pick(old, 'y[:n]', f'{old} + 1')}")
        with self.block(f"for {self.fresh('t')} in range(k + 1):"):
            for _ in range(self.pick(1, 2, 3)):
                value = f"({self.pick(old, new)} + {self.pick(old, new, 'y[:n]')}[::-1]) // 2"
                options = [f"{new} = {value}", f"{old}, {new} = {new}, {value}", f"{old} = {new}", f"{old}[:2] += 1"]
                with self.block(f"if {self.pick('True', 'True', self.condition(0))}:"):
                    self.line(self.pick(*options, f"{old}, {new} = {new}, {old}"))
        self.vectors += [old, new]
