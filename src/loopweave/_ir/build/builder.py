"""Creates ops at an insertion point. Indices are symbolic expressions until an op needs them."""

from __future__ import annotations

import functools
from collections import ChainMap
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
    LocationAttr,
    StringAttr,
    i32,
    i64,
)
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation

from loopweave._ir import types
from loopweave._ir.dialects import gpu
from loopweave._ir.dialects.registry import OPS
from loopweave._ir.indexing import build_map, build_set, is_affine, is_symbol, values_in
from loopweave._ir.nesting import Function
from loopweave._ir.types import INDEX
from loopweave._support.symbolic import Call, Dim, as_atom, call, from_terms, maximum, minimum, symbol, terms

Arm = Callable[[], Sequence[SSAValue] | None]
Stage = Callable[[Sequence[SSAValue]], Sequence[SSAValue]]
_INDEX_OPS = {"min": "arith.minsi", "max": "arith.maxsi", "floordiv": "arith.floordivsi"}


@dataclass
class Body:
    """The inside of a loop. Set `yields` to the next values of `carried`."""

    op: Operation
    indices: list[Dim]
    carried: Sequence[SSAValue]
    results: Sequence[SSAValue]
    yields: Sequence[SSAValue] = field(default_factory=list)


@functools.cache
def _defaults(name: str) -> dict[str, Attribute]:
    if not issubclass(kind := OPS[name], IRDLOperation):
        return {}
    definition = kind.get_irdl_definition()
    return {key: prop.default_value for key, prop in definition.properties.items() if prop.default_value is not None}


@functools.cache
def segments(*sizes: int) -> dict[str, Attribute]:
    return {"operandSegmentSizes": DenseArrayBase.from_list(i32, sizes)}


@functools.cache
def fastmath(flag: str) -> dict[str, Attribute]:
    return {"fastmath": arith.FastMathFlagsAttr([FastMathFlag(flag)])}


class Builder:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.location: LocationAttr = function.location
        self._block = function.body.blocks[0]
        self._before: Operation | None = None
        self._constants: dict[tuple[str, Attribute], SSAValue] = {}
        self._indices: ChainMap[Hashable, SSAValue] = ChainMap()

    @property
    def insertion_block(self) -> Block:
        return self._block

    def move_before(self, op: Operation) -> None:
        assert op.parent is not None
        self._block, self._before, self._indices, self.location = op.parent, op, ChainMap(), op.location

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        """Append to `block`, which the current insertion point dominates."""
        saved = self._block, self._before, self._indices
        self._block, self._before, self._indices = block, None, self._indices.new_child()
        try:
            yield
        finally:
            self._block, self._before, self._indices = saved

    @contextmanager
    def before(self, op: Operation) -> Iterator[None]:
        saved = self._block, self._before, self._indices, self.location
        self.move_before(op)
        try:
            yield
        finally:
            self._block, self._before, self._indices, self.location = saved

    def insert(self, op: Operation) -> Operation:
        if self._before is None:
            self._block.add_op(op)
        else:
            self._block.insert_op_before(op, self._before)
        return op

    def create(
        self,
        name: str,
        operands: Sequence[SSAValue] = (),
        result_types: Sequence[Attribute] = (),
        properties: Mapping[str, Attribute] | None = None,
        regions: Sequence[Region] = (),
    ) -> Operation:
        fields: dict[str, Any] = {
            "attributes" if name.startswith("krnl.") else "properties": {**_defaults(name), **(properties or {})}
        }
        op = OPS[name].create(
            operands=operands, result_types=result_types, regions=regions, location=self.location, **fields
        )
        return self.insert(op)

    def value(
        self,
        name: str,
        *operands: SSAValue,
        to: Attribute | None = None,
        properties: Mapping[str, Attribute] | None = None,
    ) -> SSAValue:
        """The result of an op; its type is `to`, or else the last operand's."""
        kind = operands[-1].type if to is None else to
        return self.create(name, operands, [kind], properties).results[0]

    def constant(self, value: float | Sequence[int], kind: Attribute) -> SSAValue:
        """A number, or a vector of them. Constants stand at the top of the function."""
        key = (repr(value), kind)
        if key not in self._constants:
            op = arith.ConstantOp.create(result_types=[kind], properties={"value": _attribute(value, kind)})
            op.location = self.location
            entry = self.function.body.blocks[0]
            entry.add_op(op) if entry.first_op is None else entry.insert_op_before(op, entry.first_op)
            self._constants[key] = op.results[0]
        return self._constants[key]

    def compare(self, predicate: str, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
        name = "arith.cmpf" if types.is_float(lhs.type) else "arith.cmpi"
        code = IntegerAttr(cast(Any, OPS[name]).PREDICATES.index(predicate), i64)
        kind = types.vector(types.integer(1), types.lanes_of(lhs.type))
        return self.value(name, lhs, rhs, to=kind, properties={"predicate": code})

    def select(self, condition: SSAValue, yes: SSAValue, no: SSAValue) -> SSAValue:
        return self.value("arith.select", condition, yes, no)

    def reduce(self, kind: str, lanes: SSAValue, flags: Mapping[str, Attribute] | None = None) -> SSAValue:
        properties = {"kind": vector.CombiningKindAttr(vector.CombiningKindFlag(kind)), **(flags or {})}
        return self.value("vector.reduction", lanes, to=types.element_of(lanes.type), properties=properties)

    def require(self, condition: SSAValue, assert_message: str) -> None:
        """Stop the run with `assert_message` unless `condition` holds."""
        self.create("cf.assert", [condition], [], {"msg": StringAttr(assert_message)})

    def index(self, index: Dim) -> SSAValue:
        if isinstance(index, int):
            return self.constant(index, INDEX)
        if isinstance(atom := as_atom(index), SSAValue):
            return atom
        return self.remembered(index, lambda: self._compute(index))

    def remembered(self, key: Hashable, make: Callable[[], SSAValue]) -> SSAValue:
        """What was made for `key` at a place that dominates this one, or else a new value."""
        for known in self._indices.maps:
            if key in known:
                return known[key]
        value = self._indices[key] = make()
        return value

    def _apply(self, index: Dim) -> SSAValue:
        affine_map, operands = build_map([index])
        return self.value("affine.apply", *operands, to=INDEX, properties={"map": affine_map})

    def _compute(self, index: Dim) -> SSAValue:
        if is_affine(index):
            return self._apply(index)
        if isinstance(atom := as_atom(index), Call):
            if atom.kind in ("floordiv", "mod") and is_affine(atom.rhs) and all(map(is_symbol, values_in(atom.rhs))):
                # A map may compute with any index, and the emitter sees through a map but not a division op.
                return self._apply(call(atom.kind, self.named(atom.lhs), atom.rhs))
            if atom.kind == "mod":
                return self.index(atom.lhs - symbol(self.index(atom.lhs // atom.rhs)) * atom.rhs)
            return self.value(_INDEX_OPS[atom.kind], self.index(atom.lhs), self.index(atom.rhs))
        *others, (monomial, coefficient) = terms(index).items()
        if others:
            parts = from_terms(dict(others)), from_terms({monomial: coefficient})
            return self.value("arith.addi", *map(self.index, parts))
        parts = symbol(monomial[0]), from_terms({monomial[1:]: coefficient})
        return self.value("arith.muli", *map(self.index, parts))

    def named(self, index: Dim) -> Dim:
        """`index` as one leaf. At the top of a function, that makes it a symbol for affine maps."""
        return index if isinstance(index, int) else symbol(self.index(index))

    def _dynamic(self, sizes: Sequence[Dim]) -> list[SSAValue]:
        return [self.index(size) for size in sizes if not isinstance(size, int)]

    def alloc(self, element: Attribute, shape: Sequence[Dim]) -> SSAValue:
        sizes = self._dynamic(shape)
        return self.value("memref.alloc", *sizes, to=types.memref(element, shape), properties=segments(len(sizes), 0))

    def view(self, source: SSAValue, shift: Dim, element: Attribute, shape: Sequence[Dim]) -> SSAValue:
        """Typed memory that starts `shift` bytes into a buffer of bytes."""
        operands = (source, self.index(shift), *self._dynamic(shape))
        kind = types.memref(element, shape, space=cast(Any, source.type).memory_space)
        return self.value("memref.view", *operands, to=kind)

    def restride(self, source: SSAValue, shape: Sequence[Dim], strides: Sequence[Dim], offset: Dim) -> SSAValue:
        groups = {"static_offsets": [offset], "static_sizes": shape, "static_strides": strides}
        dynamic = [self._dynamic(group) for group in groups.values()]
        properties = segments(1, *map(len, dynamic)) | {
            key: DenseArrayBase.from_list(i64, [size if isinstance(size, int) else DYNAMIC_INDEX for size in group])
            for key, group in groups.items()
        }
        kind = types.memref(types.element_of(source.type), shape, strides, offset, cast(Any, source.type).memory_space)
        operands = (source, *(value for group in dynamic for value in group))
        return self.value("memref.reinterpret_cast", *operands, to=kind, properties=properties)

    def load(
        self, memref: SSAValue, indices: Sequence[Dim], lanes: int | None = None, alignment: int | None = None
    ) -> SSAValue:
        kind = types.vector(types.element_of(memref.type), lanes)
        return _aligned(self._access("load", [memref], indices, [kind], lanes), alignment).results[0]

    def store(self, value: SSAValue, memref: SSAValue, indices: Sequence[Dim], alignment: int | None = None) -> None:
        _aligned(self._access("store", [value, memref], indices, [], types.lanes_of(value.type)), alignment)

    def shuffle(self, first: SSAValue, second: SSAValue, picks: Sequence[int]) -> SSAValue:
        kind, mask = types.vector(types.element_of(first.type), len(picks)), DenseArrayBase.from_list(i64, picks)
        return self.value("vector.shuffle", first, second, to=kind, properties={"mask": mask})

    def _access(
        self, verb: str, leading: list[SSAValue], indices: Sequence[Dim], results: list[Attribute], lanes: int | None
    ) -> Operation:
        if all(map(is_affine, indices)):
            affine_map, operands = build_map(indices)
            name = f"affine.vector_{verb}" if lanes else f"affine.{verb}"
            return self.create(name, leading + operands, results, {"map": affine_map})
        name = f"vector.{verb}" if lanes else f"memref.{verb}"
        return self.create(name, [*leading, *map(self.index, indices)], results)

    @contextmanager
    def loop(
        self,
        lowers: Sequence[Dim],
        uppers: Sequence[Dim],
        step: Dim = 1,
        initial: Sequence[SSAValue] = (),
        attributes: Mapping[str, Attribute] | None = None,
    ) -> Iterator[Body]:
        """An `affine.for` from the greatest of `lowers` to the least of `uppers`, or an `scf.for` if it must be."""
        kinds = [value.type for value in initial]
        block = Block(arg_types=[INDEX, *kinds])
        if isinstance(step, int) and step > 0 and all(map(is_affine, (*lowers, *uppers))):
            (lower, lower_operands), (upper, upper_operands) = build_map(lowers), build_map(uppers)
            dialect, operands = "affine", [*lower_operands, *upper_operands]
            maps = {"lowerBoundMap": lower, "upperBoundMap": upper, "step": IntegerAttr(step, INDEX)}
            properties = segments(len(lower_operands), len(upper_operands), len(initial)) | maps
        else:
            ends = functools.reduce(maximum, lowers), functools.reduce(minimum, uppers)
            dialect, operands, properties = "scf", [*map(self.index, (*ends, step))], {}
        op = self.create(f"{dialect}.for", [*operands, *initial], kinds, properties, [Region(block)])
        op.attributes.update(attributes or {})
        body = Body(op, [symbol(block.args[0])], block.args[1:], op.results)
        with self.inside(block):
            yield body
            self.create(f"{dialect}.yield", body.yields)

    def holds(self, constraints: Sequence[Dim]) -> SSAValue:
        """Whether all are at least 0."""
        tests = [self.compare("sge", self.index(constraint), self.index(0)) for constraint in constraints or [0]]
        return functools.reduce(lambda first, second: self.value("arith.andi", first, second), tests)

    def choose(
        self, condition: SSAValue | Sequence[Dim], arms: Sequence[Arm], kinds: Sequence[Attribute] = ()
    ) -> Sequence[SSAValue]:
        """An `if` with one arm or two. The condition is an i1, or expressions that must all be at least 0."""
        blocks = [Block() for _ in arms]
        regions = [*map(Region, blocks), Region()][:2]
        if not isinstance(condition, SSAValue) and all(map(is_affine, condition)):
            test, operands = build_set(condition)
            dialect, op = "affine", self.create("affine.if", operands, kinds, {"condition": test}, regions)
        else:
            operands = [condition if isinstance(condition, SSAValue) else self.holds(condition)]
            dialect, op = "scf", self.create("scf.if", operands, kinds, {}, regions)
        for block, arm in zip(blocks, arms):
            with self.inside(block):
                self.create(f"{dialect}.yield", arm() or ())
        return op.results

    def guarded(self, constraints: Sequence[Dim], arm: Arm) -> None:
        """Run `arm` where all are at least 0."""
        self.choose(constraints, [arm]) if constraints else arm()

    def repeat(
        self, initial: Sequence[SSAValue], test: Stage, step: Stage, kinds: Sequence[Attribute] | None = None
    ) -> Sequence[SSAValue]:
        """An `scf.while`. `test` gives a condition and then values of `kinds`: the results, and what `step` takes."""
        carried = [value.type for value in initial]
        passed = carried if kinds is None else kinds
        before, after = Block(arg_types=carried), Block(arg_types=passed)
        op = self.create("scf.while", initial, passed, {}, [Region(before), Region(after)])
        for block, stage, terminator in ((before, test, "scf.condition"), (after, step, "scf.yield")):
            with self.inside(block):
                self.create(terminator, stage(block.args))
        return op.results

    @contextmanager
    def launch(
        self, blocks: Dim, threads: Sequence[int], workgroup: Sequence[Attribute] = ()
    ) -> Iterator[gpu.LaunchOp]:
        """Blocks are counted along x alone, since the other axes of a grid are short."""
        sizes = [*map(self.index, (blocks, 1, 1, *(*threads, 1, 1)[:3]))]
        body = Block(arg_types=[*[INDEX] * 12, *workgroup])
        op = gpu.LaunchOp.around(sizes, Region(body), len(workgroup))
        op.location = self.location
        self.insert(op)
        with self.inside(body):
            yield op
            self.create("gpu.terminator")


def _aligned(access: Operation, alignment: int | None) -> Operation:
    if alignment is not None:
        access.attributes["alignment"] = IntegerAttr(alignment, i64)
    return access


def _attribute(value: Any, kind: Any) -> Attribute:
    is_float, half = types.is_float(kind), 2 ** (types.bits_of(kind) - 1)
    items = value if isinstance(value, Sequence) else [value]
    numbers: list[Any] = [float(item) if is_float else (int(item) + half) % (2 * half) - half for item in items]
    if types.lanes_of(kind):
        return cast(Attribute, DenseIntOrFPElementsAttr.from_list(kind, numbers))
    return FloatAttr(numbers[0], kind) if is_float else IntegerAttr(numbers[0], kind)
