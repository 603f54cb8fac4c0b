"""Random krnl schedules: each is refused exactly when it breaks a dependence, and otherwise changes no result."""

import itertools
import random
from collections import defaultdict

import pytest
from mlir_oracle import execute, optimized
from random_programs import ARGUMENTS, Access, calls, type_of
from tiers import draws

from loopweave._ir.diagnostics import IRError

COUNT, BATCH = draws(100), 50
LOOP = "!krnl.loop"


class RandomSchedule:
    def __init__(self, seed):
        self.random = generator = random.Random(seed)
        names = "ijk"[: generator.randint(1, 3)]
        self.ranges = {name: (generator.randint(0, 1), generator.choice([4, 5, 8, "%n"])) for name in names}
        self.target = self.access(generator.choice(list(ARGUMENTS)))
        self.source = self.access(generator.choice([self.target.buffer, *ARGUMENTS]))
        self.is_sum = generator.random() < 0.4

        # Each part of a loop has its name, and the step between its iterations.
        self.lines, self.parts = [], []
        for name in names:
            handle, step = f"%l{name}", generator.choice([1, 1, 2, 3, 4, 6])
            while step > 1:
                self.lines.append(f"{handle}t, {handle}p = krnl.block {handle} {step} : ({LOOP}) -> ({LOOP}, {LOOP})")
                self.parts.append((f"{handle}t", name, step))
                handle, step = (
                    f"{handle}p",
                    generator.choice([1, 1, *(n for n in (2, 3) if n < step and step % n == 0)]),
                )
            self.parts.append((handle, name, 1))
        queues = {name: [part for part in self.parts if part[1] == name] for name in names}
        self.order = [queues[name].pop(0) for name in generator.sample([p[1] for p in self.parts], len(self.parts))]
        handles = [handle for handle, *_ in self.parts]
        self.listed = [handle for handle, *_ in self.order]
        if generator.random() < 0.7:
            depths = [self.order.index(part) for part in self.parts]
            self.lines.append(f"krnl.permute({', '.join(handles)}) {depths} : {', '.join([LOOP] * len(handles))}")
            self.listed = handles if generator.random() < 0.5 else self.listed
        self.threaded = generator.randrange(len(handles)) if generator.random() < 0.4 else None
        if self.threaded is not None:
            self.lines.append(f"krnl.parallel({self.order[self.threaded][0]}) : {LOOP}")
        if generator.random() < 0.5:
            self.lines.append(f"krnl.unroll {generator.choice(handles)} : {LOOP}")

    def access(self, buffer):
        forms = ["%{}", "%{}", "%{} + 1", "%{} + 2", "8 - %{}", "%{} floordiv 2"]
        return Access(
            buffer, [self.random.choice(forms).format(self.random.choice(list(self.ranges))) for _ in ARGUMENTS[buffer]]
        )

    def function(self, opening, closing):
        source, target = (
            f"{a.buffer}[{', '.join(a.subscripts)}] : {type_of(ARGUMENTS[a.buffer])}"
            for a in (self.source, self.target)
        )
        parameters = ", ".join(f"{name}: {type_of(shape)}" for name, shape in ARGUMENTS.items())
        return f"""func.func @f({parameters}, %n: index) {{
            %three = arith.constant 3 : i32
            {opening}
              %x = affine.load {source}
              %y = affine.load {target}
              {"%z = arith.muli %x, %three : i32" if self.is_sum else "%z = arith.muli %y, %three : i32"}
              %w = arith.addi %z, {"%y" if self.is_sum else "%x"} : i32
              affine.store %w, {target}
            {closing}
            return
        }}"""

    def unscheduled(self):
        loops = [f"affine.for %{name} = {lower} to {upper} {{" for name, (lower, upper) in self.ranges.items()]
        return self.function("\n".join(loops), "}" * len(loops))

    def scheduled(self):
        ranges = ", ".join(f"%l{name} -> %{name} = {lower} to {upper}" for name, (lower, upper) in self.ranges.items())
        define = f"{', '.join(f'%l{name}' for name in self.ranges)} = krnl.define_loops {len(self.ranges)}"
        return self.function(
            "\n".join([define, *self.lines, f"krnl.iterate({', '.join(self.listed)}) with ({ranges}) {{"]), "}"
        )

    def breaks_a_dependence(self):
        """By trying every pair of iterations. A symbolic bound is taken large enough to show what any could."""
        spans = [range(lower, 20 if upper == "%n" else upper) for lower, upper in self.ranges.values()]
        writers, readers = defaultdict(list), defaultdict(list)
        for values in itertools.product(*spans):
            point = dict(zip(self.ranges, values))
            time = tuple((point[name] - self.ranges[name][0]) // step for _, name, step in self.order)
            writers[self.target.buffer, self.target.element(point)].append((values, time))
            readers[self.source.buffer, self.source.element(point)].append((values, time))

        def races(a, b):
            depth = self.threaded
            return depth is not None and a[:depth] == b[:depth] and a[depth] != b[depth]

        return any(
            races(time, other_time) or (not may_reorder and (values < other) != (time < other_time))
            for element, stores in writers.items()
            for others, may_reorder in ((stores, self.is_sum), (readers[element], False))
            for values, time in stores
            for other, other_time in others
        )


@pytest.mark.parametrize("first", range(0, COUNT, BATCH))
@pytest.mark.sampled(1)
def test_schedules(mlir_opt, first):
    accepted = []
    for schedule in map(RandomSchedule, range(first, first + BATCH)):
        try:
            accepted.append((schedule, optimized(schedule.scheduled(), "convert-krnl-to-affine")))
        except IRError as error:
            assert "breaks the dependence" in str(error) and schedule.breaks_a_dependence(), schedule.scheduled()
        else:
            assert not schedule.breaks_a_dependence(), schedule.scheduled()
    assert 0 < len(accepted) < BATCH
    expected = execute([schedule.unscheduled() for schedule, _ in accepted], calls())
    for (schedule, _), wanted, found in zip(accepted, expected, execute([text for _, text in accepted], calls())):
        assert wanted is not None and found == wanted, schedule.scheduled()
