"""Turns the krnl ops on whole buffers and tiles into loops. It is the first step of `--convert-krnl-to-affine`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, MemRefType, StringAttr, SymbolRefAttr, UnitAttr
from xdsl.ir import Operation, SSAValue

from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import erase
from loopweave._ir.build.number import Number
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects.expanded import krnl_buffers as ops
from loopweave._ir.indexing import constant_of, expression_of
from loopweave._ir.nesting import Function, fresh_symbol, ops_in
from loopweave._passes.expansion.arithmetic import classify
from loopweave._passes.resolve_sizes import Sizes
from loopweave._support.symbolic import Dim, ceil_div, product, symbol

Span = tuple[Sequence[Dim], Sequence[Dim]]
"""From the greatest of some bounds to the least of others."""


def expand_krnl_buffers(function: Function) -> None:
    b = Builder(function)
    for op in [op for op in function.walk() if type(op) in ops.OPS]:
        shapes = {v: Sizes(b).of(v) for v in op.operands if isinstance(v.type, MemRefType)}
        b.move_before(op)
        erase(op, _Expander(b, shapes).expand(op))


class _Expander:
    def __init__(self, builder: Builder, shapes: dict[SSAValue, list[Dim]]) -> None:
        self.b, self.shapes = builder, shapes

    def expand(self, op: Operation) -> Sequence[SSAValue]:
        """Returns what replaces the op's results."""
        name = op.name.removeprefix("krnl.")
        if name in ops.FUNCTIONS:
            return [self.b.value(f"math.{name}", *op.operands)]
        if name in ops.CLASSES:
            return [classify(Number(self.b, op.operands[0]), name).value]
        if isinstance(op, ops.GlobalOp):
            return [self._global(op)]
        if isinstance(op, ops.MemcpyOp):
            self._memcpy(op)
        elif isinstance(op, ops.MatMulOp):
            self._matmul(op)
        elif isinstance(op, ops.CopyToBufferOp | ops.CopyFromBufferOp):
            self._copy_tile(op)
        elif isinstance(op, ops.RegionOp):
            for inner in ops_in(op):
                inner.detach()
                self.b.insert(inner)
        else:
            target, value = op.operands
            with self._nest([([0], [size]) for size in self.shapes[target]]) as point:
                self.b.store(value, target, point)
        return []

    @contextmanager
    def _nest(self, spans: Sequence[Span]) -> Iterator[list[Dim]]:
        with ExitStack() as loops:
            bounds = [(_folded(lowers, max), _folded(uppers, min)) for lowers, uppers in spans]
            yield [loops.enter_context(self.b.loop(lowers, uppers)).indices[0] for lowers, uppers in bounds]

    def _global(self, op: ops.GlobalOp) -> SSAValue:
        kind, value, function = op.results[0].type, op.get("value"), self.b.function
        if not isinstance(value, DenseIntOrFPElementsAttr) or not types.is_dense(kind):
            raise error_at(op, "'krnl.global' needs a dense 'value', and a memref with no layout")
        name = StringAttr(fresh_symbol(function.parent_op(), op.get("name").data or "constant"))
        properties = {"sym_name": name, "sym_visibility": StringAttr("private"), "type": kind}
        properties |= {"initial_value": value, "constant": UnitAttr()}
        if op.get("alignment") is not None:
            properties["alignment"] = op.get("alignment")
        with self.b.before(function):
            self.b.location = op.location
            self.b.create("memref.global", properties=properties)
        return self.b.value("memref.get_global", to=kind, properties={"name": SymbolRefAttr(name)})

    def _memcpy(self, op: ops.MemcpyOp) -> None:
        b, (target, source, amount, *offsets) = self.b, op.operands
        count: Dim | None = constant_of(amount)
        if count is None:
            count = symbol(b.value("arith.index_cast", amount, to=types.INDEX))
        if not offsets:
            count //= types.bytes_of(source.type)
        target_start, source_start = [*map(expression_of, offsets)] or [0, 0]
        target, source = self._flattened(target), self._flattened(source)
        with self._nest([([0], [count])]) as (index,):
            b.store(b.load(source, [source_start + index]), target, [target_start + index])

    def _flattened(self, memref: SSAValue) -> SSAValue:
        shape = self.shapes[memref]
        return memref if len(shape) == 1 else self.b.restride(memref, [product(shape)], [1], 0)

    def _copy_tile(self, op: ops.CopyToBufferOp | ops.CopyFromBufferOp) -> None:
        b, (buffer, whole) = self.b, op.operands[:2]
        starts, rank = [*map(expression_of, op.starts)], len(self.shapes[buffer])
        tile: Sequence[Dim] = ops.sizes_in(op, "tileSize", rank) or self.shapes[buffer]
        axes = list(range(len(starts) - rank, len(starts)))
        if op.is_transposed:
            axes[-2:] = axes[-1], axes[-2]
        left = [self.shapes[whole][axis] - starts[axis] for axis in axes]
        copied: list[Span] = [([0], ends) for ends in zip(left, tile)]
        with self._nest(copied) as point:
            offsets = dict(zip(axes, point))
            place = [start + offsets.get(axis, 0) for axis, start in enumerate(starts)]
            if isinstance(op, ops.CopyToBufferOp):
                b.store(b.load(whole, place), buffer, point)
            else:
                b.store(b.load(buffer, point), whole, place)
        if isinstance(op, ops.CopyToBufferOp) and (lines := ops.sizes_in(op, "padToNext", rank)):
            ends = [_padded_end(*sizes) for sizes in zip(left, tile, lines)]
            for axis in range(rank):
                # The elements for which this is the first axis that the data does not reach.
                if _needs_padding(left[axis], ends[axis]):
                    later: list[Span] = [([0], end) for end in ends[axis + 1 :]]
                    with self._nest([*copied[:axis], ([left[axis], 0], ends[axis]), *later]) as point:
                        b.store(op.operands[-1], buffer, point)

    def _matmul(self, op: ops.MatMulOp) -> None:
        b, (first, second, total) = self.b, op.matrices
        starts, ends = [*map(expression_of, op.operands[-6:-3])], [*map(expression_of, op.operands[-3:])]
        rows, columns = ops.sizes_in(op, "cTileSize", 2) or self.shapes[total[0]][-2:]
        depth = (ops.sizes_in(op, "aTileSize", 2) or self.shapes[first[0]])[-1]
        tile: Sequence[Dim] = ops.sizes_in(op, "computeTileSize", 3) or [rows, columns, depth]
        spans: list[Span] = [([0], [end - start, size]) for start, end, size in zip(starts, ends, tile)]

        def element(matrix: tuple[SSAValue, list[SSAValue]], row: Dim, column: Dim) -> tuple[SSAValue, list[Dim]]:
            *batch, top, left = map(expression_of, matrix[1])
            return matrix[0], [*batch, row - top, column - left]

        # The innermost loop walks along the rows of B and C.
        with self._nest([spans[0], spans[2], spans[1]]) as point:
            i, k, j = starts[0] + point[0], starts[2] + point[1], starts[1] + point[2]
            term = Number(b, b.load(*element(first, i, k))) * Number(b, b.load(*element(second, k, j)))
            b.store((Number(b, b.load(*element(total, i, j))) + term).value, *element(total, i, j))


def _folded(bounds: Sequence[Dim], pick: Callable[[list[int]], int]) -> list[Dim]:
    """With one constant at most."""
    known = [bound for bound in bounds if isinstance(bound, int)]
    others: list[Dim] = [*dict.fromkeys(bound for bound in bounds if not isinstance(bound, int))]
    return [*others, pick(known)] if known else others


def _padded_end(left: Dim, tile: Dim, line: int) -> list[Dim]:
    """Bounds, of which the least ends the line that holds the last of the data."""
    return [tile] if line == tile and line > 1 else [ceil_div(left, line) * line, tile]


def _needs_padding(left: Dim, ends: Sequence[Dim]) -> bool:
    return not any(isinstance(gap := end - left, int) and gap <= 0 for end in ends)
