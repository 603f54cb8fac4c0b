"""Random Python nests that are near what some automatic schedule wants, and so test its proof from both sides.

As a script it checks a range of them: `python tests/support/random_nests.py FIRST END`.
"""

import collections
import copy
import random
import re
import runpy
import sys
import tempfile
import traceback
import warnings
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np

import loopweave
from loopweave._driver import options, passes
from loopweave._passes.fusion import windows
from loopweave._passes.schedule import contractions, ragged, reorder, wavefront
from loopweave._target.cpu import find_target

MARGIN = 3
MATRICES, VECTORS = "abc", "uv"
SMALL_TILES = [
    (windows, {"_FEWEST_ROWS": 3, "_ROWS_PER_REPEAT": 1}),
    (contractions, {"_BLOCK": 9, "_TRIANGLE_BLOCK": 5}),
    (ragged, {"_ROWS_PER_TASK": 2}),
    (reorder, {"_TILE": 8, "_SHORTEST_STRIP": 4, "_LONGEST_STRIP": 16}),
    (wavefront, {"_TILE_ROWS": 4, "_TILE_COLUMNS": 6}),
]


@contextmanager
def small_machine(vector_bytes):
    """Tiles, caches and grains so small that arrays which the interpreter can handle have many of each."""

    def target(name):
        sizes = {"l1_bytes": 256, "stencil_bytes": 8192, "min_unplanned_work": 16, "min_parallel_work": 16}
        return replace(find_target(name), vector_bytes=vector_bytes, **sizes)

    with ExitStack() as patches:
        for module, values in [*SMALL_TILES, (options, {"find_target": target}), (passes, {"find_target": target})]:
            patches.enter_context(mock.patch.multiple(module, **values))
        yield


class RandomNests:
    """`program(a, b, c, u, v, places, n, steps)`. Its indices stay `MARGIN` from the arrays' ends."""

    def __init__(self, seed):
        self.random, self.lines, self.depth = random.Random(seed), [], 1
        self.is_integer = self.random.random() < 0.6
        self.line("s = t = u[0]")
        self.line("place = 0")
        shapes = [self.stencil, self.filters, self.product, self.sweep, self.edges, self.nest, self.nest, self.search]
        self.pick(*shapes, self.solve, self.channels, self.rows, self.blocks, self.product)()
        if self.chance(0.2):
            self.nest()
        self.text = "\n".join(
            [
                "import numpy as np",
                "def program(a, b, c, u, v, places, n, steps):",
                *self.lines,
                "    return s, t, place\n",
            ]
        )

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, share):
        return self.random.random() < share

    def line(self, text):
        self.lines.append("    " * self.depth + text)

    @contextmanager
    def block(self, header):
        self.line(header + ":")
        self.depth += 1
        yield
        self.depth -= 1

    def loop(self, name, *outer):
        lower, upper = self.pick(MARGIN, MARGIN, MARGIN + 1), self.pick("n", "n", "n - 1")
        if outer and self.chance(0.35):
            other = self.pick(*outer)
            lower, upper = self.pick((lower, other), (lower, f"{other} + 1"), (other, upper), (f"{other} + 1", upper))
        if self.chance(0.07):
            return self.block(f"for {name} in range({upper} - 1, {lower} - 1, -1)")
        return self.block(f"for {name} in range({lower}, {upper})")

    def near(self, index, reach=2):
        return self.pick(index, f"{index} + {self.random.randint(-reach, reach)}") if reach else index

    def around(self, arrays, *indices, count=3):
        terms = (
            f"{self.pick(*arrays)}[{', '.join(map(self.near, indices))}]" for _ in range(self.random.randint(1, count))
        )
        return self.mixed(list(terms))

    def mixed(self, terms):
        """Floats stay bounded, and integers wrap around."""
        total = terms[0] + "".join(f" {self.pick('+', '-')} {term}" for term in terms[1:])
        return f"({total}) * 3" if self.is_integer else f"({total}) * 0.375"

    def stencil(self):
        indices, arrays = self.pick(("ij", MATRICES), ("ij", MATRICES), ("i", VECTORS))
        with self.block("for step in range(steps)"):
            for _ in range(self.random.randint(1, 4)):
                target = self.pick(*arrays)
                sources = arrays if self.chance(0.1) else arrays.replace(target, "")
                if self.chance(0.25):
                    self.boundary(target, sources, indices)
                    continue
                with ExitStack() as loops:
                    for index in indices:
                        loops.enter_context(self.loop(index))
                    value = self.around(sources, *indices) + self.pick("", "", " + step")
                    self.line(f"{target}[{', '.join(self.near(i, 1) for i in indices)}] {self.pick('=', '+=')} {value}")
            if self.chance(0.25):
                self.line(f"{arrays[0]}, {arrays[1]} = {arrays[1]}, {arrays[0]}")

    def boundary(self, target, sources, indices):
        row, source = self.pick("3", "n - 1", "2", "n"), self.pick(target, *sources)
        if len(indices) == 1:
            self.line(f"{target}[{row}] = {source}[{self.near(row, 1)}]")
            return
        with self.loop("j"):
            self.line(self.pick(f"{target}[{row}, j] = {source}[{row} + 1, j]", f"{target}[j, {row}] = u[step]"))

    def filters(self):
        names, known = [f"w{number}" for number in range(self.random.randint(1, 3))], ["a"]
        for name in names:
            self.line(f"{name} = np.zeros_like(a)")
        for target in [*names, *self.pick("b", "b", "bc", "a")]:
            for operator in self.pick(["="], ["="], ["=", "+="]):
                with self.loop("i"), self.loop("j"):
                    value = self.around(known[-2:], "i", "j")
                    if self.chance(0.2):
                        value += f" + {known[-1]}[min(max(i + {self.pick(-4, 4)}, 4), n - 2), j]"
                    self.line(f"{target}[{self.near('i', self.pick(0, 0, 1))}, j] {operator} {value}")
            known.append(target)

    def factor(self, index):
        element = f"{self.pick(*'abababababc')}[{', '.join(self.random.sample([self.near(index), 'k'], 2))}]"
        return self.pick(element, element, f"({element} - u[{index}])", f"(2 * {element})")

    def product(self):
        terms = " + ".join(f"{self.factor('i')} * {self.factor('j')}" for _ in range(self.pick(1, 1, 2)))
        if self.chance(0.4):
            with self.loop("i"), self.loop("j", "i"):
                self.line(f"total = {self.pick('c[i, j]', 'u[j]')}")
                with self.block(f"for k in range(3, {self.pick('n', 'steps', 'n - 1')})"):
                    self.line(f"total {self.pick('+=', '-=')} {terms}")
                self.line(self.pick("c[i, j] = total", "c[j, i] = total", "s += total", "a[i, j] = total"))
            return
        order = self.random.sample("ijk", 3)
        with self.loop(order[0]):
            if self.chance(0.3):
                with self.loop("m"):
                    self.line(f"{self.pick(*MATRICES)}[{order[0]}, m] *= 2")
            bounding = self.pick("", "", order[0])
            with self.loop(order[1], *bounding), self.loop(order[2], *bounding):
                self.line(f"{self.pick('c[i, j]', 'c[j, i]', 'c[i, j]', 'v[j]')} {self.pick('+=', '-=')} {terms}")

    def sweep(self):
        with self.loop("i"), self.loop("j"):
            terms = ["a[i, j - 1]", f"a[i - 1, {self.near('j')}]", self.around("ab", "i", "j", count=2)]
            self.line(f"a[i, j] = {self.mixed(terms)}")

    def solve(self):
        with self.loop("i"), self.block(f"for j in range(3, {self.pick('i', 'n')})"):
            total = self.pick("a[i, j]", "total")
            self.line(f"total = a[i, {self.near('j', self.pick(0, 0, 1))}]" if total == "total" else "pass")
            with self.block("for k in range(3, j)"):
                factors = f"a[i, {self.near('k', self.pick(0, 0, 1))}] * {self.pick('a', 'b')}[k, j]"
                self.line(f"{total} -= {factors}{'' if self.is_integer else ' * 0.01'}")
            self.line(f"a[i, {self.near('j', self.pick(0, 0, 1))}] = {total} + b[j, j]")

    def channels(self):
        count = self.pick("3", "3", "w.shape[2]", "2")
        self.line(f"w = np.zeros((n + 3, n + 3, {self.pick('3', '3', '4', 'steps % 3 + 3')}), a.dtype)")
        self.line("z = w + a[: n + 3, : n + 3, None] * np.arange(1, w.shape[2] + 1)")
        with self.loop("i"), self.loop("j"), self.block(f"for m in range({count})"):
            column = self.pick(self.near("j"), "min(j + 1, n - 1)")
            self.line(f"w[i, j, m] = {self.pick('z', 'z', 'w')}[{self.near('i')}, {column}, m] + z[i, j, m]")
        self.line("c[: n + 3, : n + 3] = w[:, :, 0] + 2 * w[:, :, 1] - w[:, :, -1]")
        with self.loop("i"), self.block(f"for j in range(n // {(stride := self.pick(2, 3, 4))})"):
            self.line(f"b[i, j] = a[i, {stride} * j] - a[i, {stride} * j + 1]")

    def rows(self):
        with self.block("for i in range(n)"):
            with self.block(f"for k in range(places[i], places[i + {self.pick(1, 1, 1, 2)}])"):
                self.line(f"u[{self.near('k', self.pick(0, 0, 0, 1))}] = {self.mixed(['u[k]', 'v[i]'])}")
            if self.chance(0.3):
                self.line(self.pick("v[i] += 1", "u[places[i]] += 1", "v[places[i]] = v[places[i]] + 1"))

    def blocks(self):
        self.line("size = steps % 4 + 1")
        with self.block(self.pick("while size < 9", "for _ in range(2)")):
            with self.block(f"for block in range(n // ({self.pick(1, 2, 2)} * size))"):
                start = f"block * {self.pick('size', '2 * size', '2 * size')}"
                with self.block(f"for j in range({start}, min({start} + size + {self.pick(0, 0, 1)}, n))"):
                    self.line(f"u[j] = {self.mixed(['u[j]', self.pick('u[j + size]', 'v[j]', 'u[n - j]')])}")
            self.line("size *= 2")
        with self.block("for p in range(n * n)"):
            self.line(f"a[p // n, {self.pick('p % n', 'p % n', '(p + 1) % n', 'p % 5')}] += p * b[p % n, p // n]")

    def edge(self, index):
        moved = f"{index} + {self.pick('-2', '-1', '1', '2', 'd')}"
        return self.pick(index, f"min(max({moved}, 0), n - 1)", f"({moved}) % n", moved, f"abs({moved})")

    def edges(self):
        with self.block("for i in range(n)"), self.block("for j in range(n)"):
            self.line("total = b[i, j]")
            with self.block(self.pick("for d in range(-1, 2)", "for d in range(-(steps % 3), 2)")):
                tests = "0 <= j + d < n", "j != i", "j < i + d", "j == 0 or j == n - 1", "j + d >= 2 and i > 0", "n > 0"
                with self.block(f"if {self.pick(*tests)}"):
                    self.line(f"total += {self.pick('a', 'a', 'c')}[{self.edge('i')}, {self.edge('j')}]")
            self.line(self.pick("c[i, j] = total", "c[i, j] = total", "s += total", "v[j] += total"))

    def element(self, indices):
        if self.chance(0.3):
            return f"{self.pick(*VECTORS)}[{self.near(self.pick(*indices), self.pick(0, 0, 1))}]"
        pair = self.random.sample(indices, 2) if len(indices) > 1 else [indices[0], self.pick(indices[0], "4")]
        return f"{self.pick(*MATRICES)}[{', '.join(self.near(index, self.pick(0, 0, 1)) for index in pair)}]"

    def statement(self, indices, scalars):
        target, first, second = (self.element(indices) for _ in range(3))
        value, scalar = self.mixed([first, self.pick(second, second, *scalars)]), self.pick(*scalars)
        self.line(
            self.pick(
                f"{target} = {value}",
                f"{target} += {first}",
                f"{target} = min({target}, {value})",
                f"if {first} > {target}: {target} = {first}",
                f"if {first} > {second}: {scalar} += {first}",
                f"{scalar} += {first}",
                f"{scalar} = max({scalar}, {first})",
                f"{scalar} = {value}",
                f"v[places[{indices[-1]}]] += {first}",
                f"if {first} {self.pick('>', '<', '>=')} t: t, place = {first}, {indices[-1]}",
            )
        )

    def nest(self, indices="", scalars=("s",)):
        index = "ijk"[len(indices)]
        with self.loop(index, *indices):
            indices += index
            if len(indices) < 3 and self.chance(0.4):
                scalars = [f"x{index}"]
                self.line(f"x{index} = {self.element(indices)}")
            has_loop = len(indices) < self.pick(2, 2, 3)
            for _ in range(self.pick(0, 0, 1) if has_loop else self.pick(1, 1, 2)):
                self.statement(indices, scalars)
            for _ in range(self.pick(1, 1, 2) if has_loop else 0):
                self.nest(indices, scalars)
            if scalars[0] == f"x{index}":
                self.line(f"{self.element(indices)} = x{index}")

    def search(self):
        with self.loop("i"), self.loop("j"):
            self.line("x, count = places[j] + i, 0")
            header = self.pick("while x > 1 and count < 30", "for k in range(n)", "for k in range(places[j])")
            with self.block(header):
                self.line(self.pick("x = x // 2 if x % 2 == 0 else 3 * x + 1", "x -= 1 + places[x % n]", "x += count"))
                if self.chance(0.6):
                    self.line(f"if {self.pick('a[i, j] > u[count % n]', 'x % 5 == 1')}: {self.pick('break', 'x += 1')}")
                self.line("count += 1")
            self.line(self.pick("c[i, j] = count", "place += count + x", "if count > 2: c[i, j] = x % 7"))

    def arguments(self, n, steps):
        numbers, size = np.random.default_rng(n), n + MARGIN + 10
        arrays = [numbers.integers(-4, 5, shape) for shape in [(size, size)] * 3 + [size] * 2]
        places = numbers.integers(0, n, size)
        return [*(x if self.is_integer else x / 4 for x in arrays), np.sort(places) if steps % 2 else places, n, steps]


def check_seed(seed, folder, *, explains=False):
    """Returns the remarks, if it `explains`."""
    program, sizes = RandomNests(seed), random.Random(seed)
    (path := Path(folder) / f"nests{seed}.py").write_text(program.text)
    function = runpy.run_path(str(path))["program"]
    with small_machine(sizes.choice([16, 32, 32, 64])), warnings.catch_warnings(action="ignore"):
        kernel = loopweave.kernel(function, cache=False, threads=2)
        for n in (sizes.randint(3, 12), sizes.randint(20, 30 if " k " in program.text else 70)):
            wanted = program.arguments(n, sizes.randint(0, 11))
            found = copy.deepcopy(wanted)
            wanted += function(*wanted)
            found += kernel(*found)
            # Floats that grew this far have lost their digits to cancellation.
            if program.is_integer or all(np.all(np.abs(value) < 1e6) for value in wanted):
                tolerance = 0 if program.is_integer else 1e-6
                for first, second in zip(wanted, found):
                    is_close = np.array_equal(first, second) or np.all(np.abs(first - second) < tolerance)
                    assert is_close, f"seed {seed}, n = {n}, steps = {wanted[7]}\n{program.text}"
        return kernel.explain(*found[:8]) if explains else ""


def main(first, end):
    failed, fired = [], collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(int(first), int(end)):
            try:
                remarks = check_seed(seed, folder, explains=seed % 10 == 0)
                fired.update({*re.findall(r"\^ (?!not)([a-z]+,? [a-z]+)", remarks)})
            except Exception:
                failed.append(seed)
                print(f"seed {seed} fails: {traceback.format_exc(limit=-3)}", flush=True)
    print(f"In one of ten: {dict(fired)}\n{int(end) - int(first) - len(failed)} programs agree; these fail: {failed}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
