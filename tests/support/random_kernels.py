"""Seeded GPU kernels with nested divergent control flow and no races.

The generator keeps its own, cautious idea of how each value varies, by which it places barriers and shuffles. Each
value has a mark in the text, which `logging` turns into a record of what each thread saw there, and in which turn.
"""

import random
import re
from dataclasses import dataclass, replace

from gpu_programs import launch, program

BLOCK, SUBGROUP, LANE = range(3)
TABLE_SIZE, OUTPUTS, BINS, LOG_SIZE = 50, 3, 4, 600
TABLE, OUT, COUNTS = f"memref<{TABLE_SIZE}xi32>", f"memref<?x{OUTPUTS}xi32>", f"memref<{BINS}xi32>"
LOG = f"memref<?x{LOG_SIZE}x3xi32>"
SHAPES = [(32,), (64,), (96,), (32, 2), (32, 1, 2), (16, 4), (20,), (45,), (7, 3, 2), (8, 5)]
BINARY = ["addi", "subi", "muli", "xori", "andi", "ori", "minsi", "maxui"]
PREDICATES = ["slt", "sle", "sgt", "sge", "ult", "ugt", "eq", "ne"]
LOGGER = f"""func.func private @log(%log: {LOG}, %me: index, %site: i32, %turn: i32, %value: i32) {{
  %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index  %c2 = arith.constant 2 : index
  %one = arith.constant 1 : i32  %size = arith.constant {LOG_SIZE} : index
  %used = memref.load %log[%me, %c0, %c0] : {LOG}  %more = arith.addi %used, %one : i32
  %at = arith.index_cast %more : i32 to index  %fits = arith.cmpi slt, %at, %size : index
  scf.if %fits {{
    memref.store %more, %log[%me, %c0, %c0] : {LOG}  memref.store %site, %log[%me, %at, %c0] : {LOG}
    memref.store %turn, %log[%me, %at, %c1] : {LOG}  memref.store %value, %log[%me, %at, %c2] : {LOG}
  }}
  return }}"""


@dataclass(frozen=True)
class Value:
    name: str
    level: int


@dataclass(frozen=True)
class Scope:
    values: list
    control: int
    depth: int
    turn: str
    """An i32 that tells the iterations of the enclosing loops apart."""
    in_kernel: bool = True

    def inner(self, control, *values, **changes):
        return replace(
            self, values=[*self.values, *values], control=max(self.control, control), depth=self.depth + 1, **changes
        )


class RandomKernel:
    def __init__(self, seed):
        self.random, self.lines, self.functions, self.count = random.Random(seed), [], [], 0
        self.shape, self.blocks = self.random.choice(SHAPES), self.random.choice([1, 2])
        x, y, z = (*self.shape, 1, 1)[:3]
        self.threads, self.has_rows = x * y * z, x % 32 == 0
        self.shared = f"memref<{self.threads}xi32, #gpu.address_space<workgroup>>"
        self.own = "memref<4xi32, #gpu.address_space<private>>"
        self.lines.append(f"""%t = affine.apply affine_map<()[x, y, z] -> (x + {x} * y + {x * y} * z)>()[%tx, %ty, %tz]
            %me = affine.apply affine_map<()[t, b] -> (t + {self.threads} * b)>()[%t, %bx]
            %warp = gpu.subgroup_id : index  %lane = gpu.lane_id
            affine.for %k = 0 to 4 {{ affine.store %i1, %own[%k] : {self.own} }}""")
        scope = Scope([Value("%i3", BLOCK)], BLOCK, 0, "%i0")
        for name, level in (("%t", LANE), ("%bx", BLOCK), ("%warp", SUBGROUP), ("%tx", LANE), ("%ty", LANE)):
            self.define(scope, f"arith.index_cast {name} : index to i32", level)
        self.statements(scope, 7)
        self.write(scope, scope.values[-1])
        is_dynamic = self.random.random() < 0.1
        self.has_rows &= not is_dynamic
        sizes = ("%width", *self.shape[1:]) if is_dynamic else self.shape
        memory = f"workgroup(%shared : {self.shared}) private(%own : {self.own})"
        host = f"%width = affine.apply affine_map<()[n] -> (n floordiv {self.blocks * y * z})>()[%n]"
        host += launch("\n".join(self.lines), (self.blocks,), sizes, memory)
        self.text = program(
            f"%out: {OUT}, %table: {TABLE}, %counts: {COUNTS}, %log: {LOG}", host, "\n".join(self.functions)
        )

    def logging(self, names):
        def record(mark):
            site, turn = mark[1], mark[2]
            call = f"func.call @log(%log, %me, %site{site}, {turn}, %v{site}) : ({LOG}, index, i32, i32, i32) -> ()"
            return f"%site{site} = arith.constant {site} : i32  {call}" * (f"%v{site}" in names)

        return re.sub(r"// mark %v(\d+) (\S+)", record, self.text) + "\n" + LOGGER

    def fresh(self, stem="%u"):
        self.count += 1
        return f"{stem}{self.count}"

    def emit(self, expression):
        self.lines.append(f"{(name := self.fresh())} = {expression}")
        return name

    def constant(self, number, kind="i32"):
        return self.emit(f"arith.constant {number} : {kind}")

    def add(self, scope, value):
        scope.values.append(value)
        self.lines.append(f"// mark {value.name} {scope.turn}")
        return value

    def define(self, scope, expression, level):
        self.lines.append(f"{(name := self.fresh('%v'))} = {expression}")
        return self.add(scope, Value(name, level))

    def pick(self, scope, most=None):
        """Often one that is uniform, so that barriers and shuffles get their turn."""
        most = self.random.choice([BLOCK, SUBGROUP, LANE, LANE, LANE]) if most is None else most
        allowed = [value for value in scope.values if value.level <= most] or scope.values
        return self.random.choice(allowed[-4:] if self.random.random() < 0.6 else allowed)

    def below(self, value, limit, kind="index"):
        rest = self.emit(f"arith.remui {value.name}, {self.constant(limit)} : i32")
        return rest if kind == "i32" else self.emit(f"arith.index_cast {rest} : i32 to index")

    def condition(self, scope):
        predicate = self.random.choice(PREDICATES)
        if scope.in_kernel and self.random.random() < 0.3:
            index, limit = self.random.choice(["%tx", "%t", "%me", "%lane"]), self.random.choice([5, 31, 32, 33, 64])
            return Value(self.emit(f"arith.cmpi {predicate}, {index}, {self.constant(limit, 'index')} : index"), LANE)
        value = self.pick(scope)
        small, limit = self.below(value, self.random.choice([2, 3, 7]), "i32"), self.constant(1)
        return Value(self.emit(f"arith.cmpi {predicate}, {small}, {limit} : i32"), value.level)

    def statements(self, scope, count):
        for _ in range(self.random.randint(1, count)):
            choices = [self.compute] * 3 + [self.divide]
            if scope.depth < 3 and len(self.lines) < 110:
                choices += [self.branch] * 3 + [self.counted_loop] * 2 + [self.while_loop, self.call, self.call_tangle]
            if scope.in_kernel:
                choices += [self.read, self.write, self.keep, self.count_up, self.coarse]
                choices += [self.exchange] * 2 * (scope.control <= SUBGROUP) + [self.share] * 3 * (
                    scope.control == BLOCK
                )
            self.random.choice(choices)(scope)

    def compute(self, scope):
        x, y = self.pick(scope), self.pick(scope)
        mixed = self.emit(f"arith.addi {x.name}, {self.constant(self.random.randint(-9, 99))} : i32")
        self.define(scope, f"arith.{self.random.choice(BINARY)} {mixed}, {y.name} : i32", max(x.level, y.level))

    def coarse(self, scope):
        """Near what is uniform within a subgroup, on both sides of the line."""
        op, operand = self.random.choice(
            [
                ("divui", 32),
                ("divsi", 32),
                ("divui", 16),
                ("divui", 48),
                ("shrui", 5),
                ("shrui", 4),
                ("andi", -32),
                ("andi", 48),
            ]
        )
        shift = self.constant(self.random.choice([0, 0, 32, 1, -32, -64]), "index")
        start = self.emit(f"arith.addi {self.random.choice(['%tx', '%tx', '%t', '%lane'])}, {shift} : index")
        result = self.emit(f"arith.{op} {start}, {self.constant(operand, 'index')} : index")
        self.define(scope, f"arith.index_cast {result} : index to i32", LANE)

    def guarded(self, scope, test, body, level):
        self.lines.append(f"{(name := self.fresh('%v'))} = scf.if {test} -> i32 {{")
        self.lines.append(f"scf.yield {body()} : i32 }} else {{")
        self.lines.append(f"scf.yield {self.constant(7)} : i32 }}")
        self.add(scope, Value(name, level))

    def divide(self, scope):
        """The lanes that are off would divide by zero."""
        x, y = self.pick(scope), self.pick(scope)
        divisor = self.below(y, 3, "i32")
        test, op = (
            self.emit(f"arith.cmpi ne, {divisor}, {self.constant(0)} : i32"),
            self.random.choice(["divsi", "remui"]),
        )
        self.guarded(scope, test, lambda: self.emit(f"arith.{op} {x.name}, {divisor} : i32"), max(x.level, y.level))

    def read(self, scope):
        """The lanes that are off would read far out of range."""
        value, base = self.pick(scope), self.random.choice(["%c0", "%tx", "%t", "%ty"])
        far = self.emit(
            f"arith.muli {self.below(value, 3)}, {self.constant(self.random.choice([9, 2**40]), 'index')} : index"
        )
        index = self.emit(f"arith.addi {far}, {base} : index")
        test = self.emit(f"arith.cmpi ult, {index}, {self.constant(TABLE_SIZE, 'index')} : index")
        self.guarded(
            scope,
            test,
            lambda: self.emit(f"memref.load %table[{index}] : {TABLE}"),
            value.level if base == "%c0" else LANE,
        )

    def write(self, scope, value=None):
        place = f"%out[%me, {self.below(self.pick(scope), OUTPUTS)}] : {OUT}"
        scaled = self.emit(f"arith.muli {self.emit(f'memref.load {place}')}, %i3 : i32")
        self.lines.append(
            f"memref.store {self.emit(f'arith.addi {scaled}, {(value or self.pick(scope)).name} : i32')}, {place}"
        )

    def keep(self, scope):
        self.lines.append(f"memref.store {self.pick(scope).name}, %own[{self.below(self.pick(scope), 4)}] : {self.own}")
        self.define(scope, f"memref.load %own[{self.below(self.pick(scope), 4)}] : {self.own}", LANE)

    def count_up(self, scope):
        value, place = self.pick(scope), self.below(self.pick(scope), BINS)
        self.emit(f"memref.atomic_rmw addi {value.name}, %counts[{place}] : (i32, {COUNTS}) -> i32")

    def exchange(self, scope):
        value, kind = self.pick(scope, LANE), self.random.randrange(3 if self.threads % 32 == 0 else 2)
        if kind == 0:
            self.define(
                scope,
                f"gpu.subgroup_reduce {self.random.choice(['add', 'xor', 'minsi'])} {value.name} : (i32) -> i32",
                SUBGROUP,
            )
        elif kind == 1:
            self.define(
                scope, f"nvvm.vote.sync ballot {self.constant(-1)}, {self.condition(scope).name} -> i32", SUBGROUP
            )
        else:
            offset = self.random.choice(
                [self.constant(self.random.randrange(20)), self.below(self.pick(scope), 32, "i32")]
            )
            mode, width = self.random.choice(["xor", "up", "down", "idx"]), self.random.choice(["%i32", "%i32", "%i16"])
            self.lines.append(
                f"{(name := self.fresh('%v'))}, {self.fresh()} = "
                f"gpu.shuffle {mode} {value.name}, {offset}, {width} : i32"
            )
            self.add(scope, Value(name, LANE))

    def share(self, scope):
        value, source = self.pick(scope, LANE), self.pick(scope)
        if self.random.random() < 0.25:
            self.define(scope, f"gpu.all_reduce add {value.name} {{}} : (i32) -> i32", BLOCK)
            return
        self.lines.append(f"memref.store {value.name}, %shared[%t] : {self.shared}  gpu.barrier")
        self.define(scope, f"memref.load %shared[{self.below(source, self.threads)}] : {self.shared}", source.level)
        self.lines.append("gpu.barrier")

    def yielded(self, scope, count, most=LANE):
        self.statements(scope, 3)
        return [self.pick(scope, most) for _ in range(count)]

    def results(self, scope, names, level):
        for name in names:
            self.add(scope, Value(name, level))

    def branch(self, scope):
        names = [self.fresh("%v") for _ in range(self.random.randrange(3))]
        kinds = ", ".join(["i32"] * len(names))
        if scope.in_kernel and self.random.random() < 0.2:
            constraint = self.random.choice(["31 - t", "t - 32", "t - 31", "20 - t", "t mod 3 - 1"])
            dialect, level, head = "affine", LANE, f"affine_set<()[t] : ({constraint} >= 0)>()[%tx]"
        else:
            test = self.condition(scope)
            dialect, level, head = "scf", test.level, test.name
        self.lines.append(
            f"{', '.join(names)} {'=' * bool(names)} {dialect}.if {head} {f'-> ({kinds})' * bool(names)} {{"
        )
        passed = []
        for ending in ("} else {", "}"):
            own = self.yielded(self.seen(scope.inner(level)), len(names), self.random.choice([BLOCK, LANE]))
            self.lines.append(f"{dialect}.yield {', '.join(v.name for v in own)} : {kinds}" * bool(names) + ending)
            passed += own
        self.results(scope, names, max([level, *(value.level for value in passed)]))

    def seen(self, scope, *values):
        for value in values:
            self.add(scope, value)
        return scope

    def loop_scope(self, scope, level, turn):
        scaled = self.emit(f"arith.muli {scope.turn}, {self.constant(8)} : i32")
        return scope.inner(level, turn=self.emit(f"arith.addi {scaled}, {turn} : i32"))

    def counted_loop(self, scope):
        start, end, stride = (
            self.pick(scope),
            self.pick(scope),
            self.pick(scope, self.random.choice([BLOCK, BLOCK, LANE])),
        )
        lower, upper = self.below(start, 2), self.below(end, 5)
        step = self.emit(f"arith.addi {self.below(stride, 2)}, {self.constant(1, 'index')} : index")
        level, most = max(start.level, end.level, stride.level), self.random.choice([BLOCK, LANE, LANE])
        if scope.in_kernel and self.random.random() < 0.2:
            lower, upper, step, level = "%t", self.constant(70, "index"), "%c32", LANE
        initial, index = [self.pick(scope, most) for _ in range(2)], self.fresh()
        carried, names = [Value(self.fresh("%v"), most) for _ in initial], [self.fresh("%v") for _ in initial]
        starts = ", ".join(f"{value.name} = {first.name}" for value, first in zip(carried, initial))
        self.lines.append(
            f"{', '.join(names)} = scf.for {index} = {lower} to {upper} step {step} "
            f"iter_args({starts}) -> (i32, i32) {{"
        )
        turn = self.emit(f"arith.divui {self.emit(f'arith.subi {index}, {lower} : index')}, {step} : index")
        inner = self.seen(self.loop_scope(scope, level, self.emit(f"arith.index_cast {turn} : index to i32")), *carried)
        self.define(inner, f"arith.index_cast {index} : index to i32", level)
        passed = self.yielded(inner, 2, most)
        self.lines.append(f"scf.yield {passed[0].name}, {passed[1].name} : i32, i32 }}")
        self.results(scope, names, max(level, most))

    def while_loop(self, scope):
        limit, first = self.pick(scope), self.pick(scope)
        (count, value, later, passed), names = (
            [self.fresh("%v") for _ in range(4)],
            [self.fresh("%v") for _ in range(2)],
        )
        turns, zero = self.below(limit, 4, "i32"), self.constant(0)
        self.lines.append(
            f"{', '.join(names)} = scf.while ({count} = {zero}, {value} = {first.name}) : (i32, i32) -> (i32, i32) {{"
        )
        before = self.seen(self.loop_scope(scope, limit.level, count), Value(count, BLOCK), Value(value, LANE))
        (kept,), test = self.yielded(before, 1), self.emit(f"arith.cmpi slt, {count}, {turns} : i32")
        self.lines.append(
            f"scf.condition({test}) {count}, {kept.name} : i32, i32 }} do {{ ^bb0({later}: i32, {passed}: i32):"
        )
        after = self.seen(self.loop_scope(scope, limit.level, later), Value(later, BLOCK), Value(passed, LANE))
        (following,), more = self.yielded(after, 1), self.emit(f"arith.addi {later}, {self.constant(1)} : i32")
        self.lines.append(f"scf.yield {more}, {following.name} : i32, i32 }}")
        self.results(scope, names[:1], limit.level)
        self.results(scope, names[1:], LANE)

    def call(self, scope):
        """Twice, since each call's result follows its own arguments."""
        name, outer, self.lines = self.fresh("@f"), self.lines, []
        (result,) = self.yielded(Scope([Value("%a", LANE), Value("%b", LANE)], LANE, 2, "%a", in_kernel=False), 1)
        body = re.sub(r"// mark.*", "", "\n".join(self.lines))
        self.functions.append(
            f"func.func private {name}(%a: i32, %b: i32) -> i32 {{ {body}\n return {result.name} : i32 }}"
        )
        self.lines = outer
        self.invoke(scope, name)

    def call_tangle(self, scope):
        self.functions.append(tangle(self.random, name := self.fresh("@f")))
        self.invoke(scope, name)

    def invoke(self, scope, name):
        for _ in range(2):
            x, y = self.pick(scope), self.pick(scope)
            self.define(scope, f"func.call {name}({x.name}, {y.name}) : (i32, i32) -> i32", max(x.level, y.level))


def tangle(generator, name, blocks=5):
    """A function of two i32 whose blocks branch forward at random, and back to dominators a few times."""
    targets = [
        [generator.randrange(n + 1, blocks + 1) for _ in range(generator.choice([1, 2, 2, 3]))] for n in range(blocks)
    ]
    above = {0: {0}}
    for n in range(1, blocks + 1):
        if sources := [above[m] for m in above if n in targets[m]]:
            above[n] = set.intersection(*sources) | {n}
    lines = [f"func.func private {name}(%a: i32, %b: i32) -> i32 {{"]
    lines += [f"%k{n} = arith.constant {n} : i32" for n in range(4)] + ["cf.br ^b0(%k1, %k0 : i32, i32)"]
    for n, earlier in above.items():
        known = ["%k2", "%a", "%b", *(f"%{stem}{m}" for m in sorted(earlier) for stem in "xf")]
        x, y, z = (generator.choice(known) for _ in range(3))
        lines.append(f"^b{n}(%x{n}: i32, %f{n}: i32): %y{n} = arith.{generator.choice(BINARY[:4])} {x}, {y} : i32")
        if n == blocks:
            lines.append(f"return %y{n} : i32")
            continue
        edges = [
            f"^b{target}({generator.choice([f'%y{n}', '%k3', f'%x{n}'])}, %f{n} : i32, i32)" for target in targets[n]
        ]
        lines.append(f"%s{n} = arith.remui {z}, %k3 : i32  %p{n} = arith.cmpi ne, %s{n}, %k1 : i32")
        if len(edges) == 1 and generator.random() < 0.8:
            lines.append(f"""%g{n} = arith.addi %f{n}, %k1 : i32  %q{n} = arith.cmpi slt, %f{n}, %k3 : i32
                %r{n} = arith.andi %p{n}, %q{n} : i1
                cf.cond_br %r{n}, ^b{generator.choice(sorted(earlier))}(%y{n}, %g{n} : i32, i32), {edges[0]}""")
        elif len(edges) == 3:
            lines.append(f"cf.switch %s{n} : i32, [default: {edges[0]}, 0: {edges[1]}, 2: {edges[2]}]")
        else:
            lines.append(f"cf.br {edges[0]}" if len(edges) == 1 else f"cf.cond_br %p{n}, {', '.join(edges)}")
    return "\n".join([*lines, "}"])
