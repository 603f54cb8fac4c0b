"""Seeded random graphs that mix views, broadcasting, reductions and products over shared intermediates."""

import random

import numpy as np
from models import model_of, normal

# The dynamic sizes are primes that no fixed size shares, so a shape tells which of its sizes are dynamic.
TRACED = {"n": 11, "m": 13}
FIXED = [1, 2, 3, 4, 6, 8, 16, 20]


class RandomGraph:
    def __init__(self, seed, may_be_empty=False):
        self.random, self.may_be_empty = random.Random(seed), may_be_empty
        self.lines, self.weights, self.inputs, self.shapes = [], {}, [], {}
        self.input(
            [self.random.choice([*FIXED, *TRACED.values()]) for _ in range(self.random.randint(1, 4))]
            + [11] * may_be_empty
        )
        steps = [self.unary, self.binary, self.binary, self.transpose, self.reshape, self.reduce, self.softmax]
        steps += [self.slice, self.concat, self.pad, self.matmul, self.gather, self.convolve]
        steps += [self.accumulate, self.rank, self.scatter, self.filter, self.branch, self.loop, self.einsum]
        if may_be_empty:
            # On empty tensors ONNX Runtime crashes in Einsum. A window, a mean or a size of -1 has no meaning there.
            steps = [step for step in steps if step not in (self.einsum, self.convolve, self.reshape)]
        for _ in range(self.random.randint(3, 14)):
            name = self.random.choice(list(self.shapes)[-3:])
            self.random.choice(steps)(name, list(self.shapes[name]))
        names = list(self.shapes)
        outputs = [names[-1], *self.random.sample(names, min(len(names), self.random.randint(0, 2)))]
        self.model = model_of(
            ", ".join(self.inputs), " ".join(dict.fromkeys(outputs)), "\n".join(self.lines), **self.weights
        )

    def input(self, shape):
        name, names = f"x{len(self.inputs)}", {size: name for name, size in TRACED.items()}
        self.inputs.append(f"float[{','.join(str(names.get(size, size)) for size in shape)}] {name}")
        self.shapes[name] = shape
        return name

    def constant(self, value):
        self.weights[name := f"k{len(self.weights)}"] = value
        return name

    def add(self, op, shape, *operands, has_second_result=False):
        if np.prod(shape) <= 100_000:
            second = f", unused{len(self.lines) + 1}" if has_second_result else ""
            self.lines.append(f"t{len(self.lines)}{second} = {op}({', '.join(operands)})")
            self.shapes[f"t{len(self.lines) - 1}"] = shape

    @staticmethod
    def is_fixed(size):
        return size in FIXED

    def fixed_axis(self, shape):
        return self.random.choice([axis for axis, size in enumerate(shape) if self.is_fixed(size)] or [None])

    def unary(self, name, shape):
        self.add(self.random.choice(["Tanh", "Relu", "Neg", "Sigmoid", "Abs", "Erf"]), shape, name)

    def binary(self, name, shape):
        def fits(other):
            return len(other) <= len(shape) and all(
                a == 1 or (a == b and (self.is_fixed(a) or a in TRACED.values()))
                for a, b in zip(other[::-1], shape[::-1])
            )

        partial = [size if self.random.random() < 0.7 and size in (*FIXED, *TRACED.values()) else 1 for size in shape]
        choice = self.random.random()
        if choice < 0.6:
            other = self.random.choice([other for other, found in self.shapes.items() if fits(found)] or [name])
        elif choice < 0.8:
            other = self.input(partial)
        else:
            other = self.constant(normal(*(size if self.is_fixed(size) else 1 for size in partial)))
        self.add(self.random.choice(["Add", "Sub", "Mul", "Max"]), shape, *self.random.sample([name, other], 2))

    def transpose(self, name, shape):
        order = self.random.sample(range(len(shape)), len(shape))
        self.add(f"Transpose<perm={order}>", [shape[axis] for axis in order], name)

    def reshape(self, name, shape):
        if len(shape) > 1 and self.random.random() < 0.5:
            kept = self.random.randrange(len(shape) - 1)
            merged = int(np.prod(shape[kept:]))
            self.add("Reshape", [*shape[:kept], merged], name, self.constant([0] * kept + [-1]))
        elif self.is_fixed(shape[-1]) and shape[-1] % 2 == 0 and len(shape) < 5:
            parts = self.random.sample([2, shape[-1] // 2], 2)
            self.add("Reshape", shape[:-1] + parts, name, self.constant([0] * (len(shape) - 1) + parts))

    def reduce(self, name, shape):
        axes = self.random.sample(range(len(shape)), self.random.randint(1, min(2, len(shape))))
        kept = [1 if axis in axes else size for axis, size in enumerate(shape)]
        self.add(
            self.random.choice(["ReduceSum" if self.may_be_empty else "ReduceMean", "ReduceMax", "ReduceMin"]),
            kept,
            name,
            self.constant(axes),
        )

    def softmax(self, name, shape):
        self.add(f"Softmax<axis={self.random.randrange(len(shape))}>", shape, name)

    def slice(self, name, shape):
        if (axis := self.fixed_axis(shape)) is not None:
            start, step = self.random.randrange(shape[axis]), self.random.choice([1, 2, -1, -3])
            shape[axis] = len(range(shape[axis])[start::step])
            if self.is_fixed(shape[axis]):
                self.add("Slice", shape, name, *(self.constant([n]) for n in (start, 99 * step, axis, step)))

    def concat(self, name, shape):
        if (axis := self.fixed_axis(shape)) is not None and self.is_fixed(2 * shape[axis]):
            self.unary(name, list(shape))
            shape[axis] *= 2
            self.add(f"Concat<axis={axis}>", shape, name, list(self.shapes)[-1])

    def pad(self, name, shape):
        if (axis := self.fixed_axis(shape)) is not None and self.is_fixed(shape[axis] + 2):
            shape[axis] += 2
            before = self.random.randint(0, 2)
            self.add("Pad", shape, name, self.constant([before, 2 - before]), '""', self.constant([axis]))

    def matmul(self, name, shape):
        if self.is_fixed(shape[-1]):
            columns = self.random.choice(FIXED)
            weights = self.constant(normal(shape[-1], columns) / shape[-1])
            self.add(
                "MatMul",
                [*shape[:-1], columns],
                name,
                weights if self.random.random() < 0.7 else self.input([shape[-1], columns]),
            )

    def gather(self, name, shape):
        if (axis := self.fixed_axis(shape)) is not None:
            indices = [self.random.randrange(-shape[axis], shape[axis]) for _ in range(self.random.choice(FIXED))]
            shape[axis] = len(indices)
            self.add(f"Gather<axis={axis}>", shape, name, self.constant(indices))

    def convolve(self, name, shape):
        if len(shape) >= 3 and self.is_fixed(shape[1]):
            group = self.random.choice([1, shape[1]])
            filters, taps = self.random.choice(FIXED) if group == 1 else group, self.random.choice([1, 3])
            weights = self.constant(normal(filters, shape[1] // group, *[taps] * (len(shape) - 2)) / shape[1])
            self.add(f'Conv<group={group}, auto_pad="SAME_UPPER">', [shape[0], filters, *shape[2:]], name, weights)

    def accumulate(self, name, shape):
        flags = f"exclusive={self.random.randrange(2)}, reverse={self.random.randrange(2)}"
        self.add(f"CumSum<{flags}>", shape, name, self.constant(self.random.randrange(len(shape))))

    def rank(self, name, shape):
        if (axis := self.fixed_axis(shape)) is not None:
            shape[axis] = self.random.choice([size for size in FIXED if size <= shape[axis]])
            op = f"TopK<axis={axis}, largest={self.random.randrange(2)}>"
            self.add(op, shape, name, self.constant([shape[axis]]), has_second_result=True)

    def scatter(self, name, shape):
        if self.is_fixed(shape[0]):
            rows = [[self.random.randrange(-shape[0], shape[0])] for _ in range(shape[0])]
            self.add('ScatterND<reduction="add">', shape, name, self.constant(rows), name)

    def filter(self, name, shape):
        """The mask is an input, so that rounding cannot decide a size. The size is unlike any other."""
        if (axis := self.fixed_axis(shape)) is not None:
            self.inputs.append(f"bool[{shape[axis]}] {(mask := f'x{len(self.inputs)}')}")
            shape[axis] = 23 + 2 * len(self.lines)
            self.add(f"Compress<axis={axis}>", shape, name, mask)

    def inner(self, name, shape):
        """A few nodes that keep the shape, and their result. They may read anything from before."""
        outer, self.shapes, start = self.shapes, dict(self.shapes), len(self.lines)
        for _ in range(self.random.randint(1, 3)):
            self.random.choice([self.unary, self.binary, self.softmax, self.accumulate])(name, list(shape))
            name = list(self.shapes)[-1] if len(self.lines) > start else name
        body, self.lines[start:], self.shapes = " ".join(self.lines[start:]), [""] * (len(self.lines) - start), outer
        self.lines.append("")
        return f"{body} r{len(self.lines)} = Identity({name})", f"r{len(self.lines)}"

    def branch(self, name, shape):
        if np.prod(shape) <= 100_000:
            self.inputs.append(f"bool {(test := f'x{len(self.inputs)}')}")
            arms = [f"g () => ({result}) {{ {body} }}" for body, result in (self.inner(name, shape) for _ in range(2))]
            self.add(f"If<then_branch={arms[0]}, else_branch={arms[1]}>", shape, test)

    def loop(self, name, shape):
        if np.prod(shape) <= 100_000:
            n, turns = len(self.lines), self.constant(self.random.randrange(4))
            body, result = self.inner(f"v{n}", shape)
            graph = f"g (int64 i{n}, bool c{n}, v{n}) => (d{n}, {result}) {{ d{n} = Identity(c{n}) {body} }}"
            self.add(f"Loop<body={graph}>", shape, turns, self.constant(True), name)

    def einsum(self, name, shape):
        if len(shape) > 1 and self.is_fixed(shape[-2]):
            self.add('Einsum<equation="...ij,...kj->...ik">', [*shape[:-1], shape[-2]], name, name)
