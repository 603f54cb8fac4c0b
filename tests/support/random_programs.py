"""Seeded affine programs that never leave their buffers or read what was not written.

They have shifts, transposes, reversals, steps, floordiv and mod, reductions, updates in place, symbolic
and triangular bounds, conditions, and accesses that are not affine. Their integer arithmetic is not
commutative, so any change of order shows.
"""

import random
from dataclasses import dataclass, field

import numpy as np

ARGUMENTS = {"%a": (24,), "%b": (24,), "%p": (12, 12), "%q": (12, 12)}
LENGTHS = (0, 3, 8)


def type_of(shape):
    return f"memref<{'x'.join(map(str, shape))}xi32>"


def calls():
    generator = np.random.default_rng(0)
    return [[*(generator.integers(-999, 999, s, dtype=np.int32) for s in ARGUMENTS.values()), n] for n in LENGTHS]


def in_python(expression):
    return compile(
        expression.replace("symbol", "").replace("%", "").replace("floordiv", "//").replace("mod", "%"), "", "eval"
    )


@dataclass
class Access:
    buffer: str
    subscripts: list

    def element(self, point):
        self.compiled = getattr(self, "compiled", None) or in_python(f"({', '.join(self.subscripts)},)")
        return eval(self.compiled, {}, point)


@dataclass
class Statement:
    target: Access
    sources: list
    condition: str | None = None


@dataclass
class Loop:
    index: str
    lower: str
    upper: str
    step: int
    body: list = field(default_factory=list)


class RandomProgram:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.size = self.random.choice(["8", "8", "6", "%n"])
        self.shapes = dict(ARGUMENTS) | {f"%t{n}": self.random.choice([(24,), (12, 12)]) for n in range(3)}
        self.written = {
            n: {name: set(np.ndindex(s)) if name in ARGUMENTS else set() for name, s in self.shapes.items()}
            for n in LENGTHS
        }
        self.recent, self.lines, self.count = ["%a", "%p"], [], 0
        nests = self.random.randint(2, 5)
        for number in range(nests):
            is_last = number == nests - 1
            targets = (
                list(ARGUMENTS)
                if is_last or self.random.random() < 0.3
                else [n for n in self.shapes if n not in ARGUMENTS]
            )
            self.add_nest(self.random.choice(targets))
            if not is_last and self.random.random() < 0.2:
                self.add_straight_line_code()
        parameters = ", ".join(f"{name}: {type_of(shape)}" for name, shape in ARGUMENTS.items())
        allocations = [
            f"{name} = memref.alloc() : {type_of(s)}" for name, s in self.shapes.items() if name not in ARGUMENTS
        ]
        self.body = "\n".join(
            ["%three = arith.constant 3 : i32", "%seven = arith.constant 7 : i32", *allocations, *self.lines]
        )
        self.text = f"func.func @f({parameters}, %n: index) {{\n{self.body}\nreturn\n}}\n"

    def fresh(self):
        self.count += 1
        return f"%v{self.count}"

    def loop(self, index, outer=None):
        if self.random.random() < 0.6:
            return Loop(index, "0", self.size, 1)
        lower = self.random.choice(["0", "0", "1", "2"])
        upper = self.random.choice(
            ["4", "5", "8", "10", "%n", self.size, *[f"affine_map<(d0) -> (d0)>({outer})"] * bool(outer)]
        )
        return Loop(index, lower, upper, self.random.choice([1, 1, 1, 2, 3]))

    def subscript(self, index, others):
        if self.random.random() < 0.6:
            return index
        choices = [
            "{} + 1",
            "{} + 2",
            "{} - 1",
            "7 - {}",
            "9 - {}",
            "{} * 2",
            "{} floordiv 2",
            "{} mod 3",
            "0",
            "symbol(%n) - {} - 1",
        ]
        return self.random.choice(
            choices + [f"{{}} + {other}" for other in others] + [f"{{}} * 2 + {o}" for o in others]
        ).format(index)

    def access(self, buffer, indices):
        rank = len(self.shapes[buffer])
        chosen = (
            (indices * 2)[:rank]
            if self.random.random() < 0.7
            else [*self.random.sample(indices, len(indices)), indices[0]][:rank]
        )
        return Access(buffer, [self.subscript(index, [i for i in indices if i != index]) for index in chosen])

    def statement(self, target, indices):
        stored = self.access(target, indices)
        pool = [*self.recent[-1:] * 4, *self.recent, *ARGUMENTS]
        sources = [self.access(self.random.choice(pool), indices) for _ in range(self.random.randint(1, 2))]
        if self.random.random() < 0.25:
            sources.append(Access(target, stored.subscripts))
        condition = f"{indices[-1]} - {self.random.randint(1, 4)}" if self.random.random() < 0.04 else None
        return Statement(stored, sources, condition)

    def nest(self, target):
        outer = self.loop("%i")
        if self.random.random() < (0.6 if len(self.shapes[target]) == 1 else 0.1):
            outer.body.append(self.statement(target, ["%i"]))
        else:
            inner = self.loop("%j", "%i")
            inner.body.append(self.statement(target, ["%i", "%j"]))
            if len(self.shapes[target]) == 1 and self.random.random() < 0.7:
                total = Access(target, ["%i"])
                inner.body[0] = Statement(total, [total, *inner.body[0].sources[:1]])
                outer.body += [Statement(total, [])] * (self.random.random() < 0.6)
            outer.body.append(inner)
        if self.random.random() < 0.15:
            outer.body.append(self.statement(self.random.choice(list(self.shapes)), ["%i"]))
        return outer

    def add_nest(self, target):
        for _ in range(40):
            nest = self.nest(target)
            written = {n: {name: set(cells) for name, cells in known.items()} for n, known in self.written.items()}
            if all(self.is_valid(nest, {"n": n}, written[n]) for n in LENGTHS):
                self.written = written
                self.recent.append(target)
                self.write(nest)
                return

    def is_valid(self, item, point, written):
        if isinstance(item, Loop):
            upper = point["i"] if "affine_map" in item.upper else point["n"] if item.upper == "%n" else int(item.upper)
            places = range(int(item.lower), upper, item.step)
            return all(
                self.is_valid(part, point | {item.index[1:]: place}, written) for place in places for part in item.body
            )
        if item.condition and eval(in_python(item.condition), {}, point) < 0:
            return True
        if not all(source.element(point) in written[source.buffer] for source in item.sources):
            return False
        written[item.target.buffer].add(element := item.target.element(point))
        return all(0 <= place < size for place, size in zip(element, self.shapes[item.target.buffer]))

    def spell(self, access):
        return f"{access.buffer}[{', '.join(access.subscripts)}] : {type_of(self.shapes[access.buffer])}"

    def mix(self, value, other):
        scaled, mixed = self.fresh(), self.fresh()
        self.lines += [f"{scaled} = arith.muli {value}, %three : i32", f"{mixed} = arith.addi {scaled}, {other} : i32"]
        return mixed

    def write(self, item):
        if isinstance(item, Loop):
            self.lines.append(f"affine.for {item.index} = {item.lower} to {item.upper} step {item.step} {{")
            for part in item.body:
                self.write(part)
            self.lines.append("}")
            return
        if item.condition:
            index, _, least = item.condition.split()
            self.lines.append(f"affine.if affine_set<(d0) : (d0 - {least} >= 0)>({index}) {{")
        value = "%seven"
        for source in item.sources:
            self.lines.append(f"{(loaded := self.fresh())} = affine.load {self.spell(source)}")
            value = self.mix(value, loaded)
        self.lines += [f"affine.store {value}, {self.spell(item.target)}", *["}"] * bool(item.condition)]

    def add_straight_line_code(self):
        """Moves one element, with subscripts that the analysis cannot read, or with plain constants."""
        buffer = self.random.choice(self.recent[-2:])
        cells = sorted(set.intersection(*(known[buffer] for known in self.written.values())))
        target = self.random.choice([buffer, "%a", "%b"])
        if not cells:
            return
        dialect, places = self.random.choice(["memref", "memref", "affine"]), []
        for name, cell in (
            (buffer, self.random.choice(cells)),
            (target, self.random.choice(cells) if target == buffer else (5,)),
        ):
            subscripts = []
            for place in cell:
                constant, opaque = self.fresh(), self.fresh()
                self.lines += [
                    f"{constant} = arith.constant {place} : i32",
                    f"{opaque} = arith.index_cast {constant} : i32 to index",
                ]
                subscripts.append(opaque if dialect == "memref" else str(place))
            places.append(self.spell(Access(name, subscripts)))
        self.lines.append(f"{(loaded := self.fresh())} = {dialect}.load {places[0]}")
        self.lines.append(f"{dialect}.store {self.mix(loaded, '%seven')}, {places[1]}")
