"""Checks a module: each op's own rules, and those that xDSL leaves out, such as definition before use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import affine, scf
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, AffineSetAttr, MemRefType, UnregisteredOp, VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineMap, AffineSet
from xdsl.traits import IsolatedFromAbove, IsTerminator

from loopweave._ir import types
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects import affine_ops, gpu, krnl, llvm
from loopweave._ir.dialects.expanded.affine_parallel import AffineParallelOp
from loopweave._ir.flow import dominators
from loopweave._ir.indexing import is_dim, is_symbol, step_of
from loopweave._ir.nesting import Function, Module, blocks_in, ops_in

_TERMINATORS: dict[str, type[Operation]] = {
    "affine.for": affine.YieldOp,
    "affine.if": affine.YieldOp,
    "affine.parallel": affine.YieldOp,
    "krnl.iterate": krnl.YieldOp,
    "scf.for": scf.YieldOp,
    "scf.if": scf.YieldOp,
}
_OWN_TERMINATORS = {"gpu.terminator": "gpu.launch", "gpu.return": "gpu.func", "gpu.yield": "gpu.all_reduce"}


def verify(root: Operation) -> None:
    _verify_op(root, set())


def _verify_op(op: Operation, visible: set[SSAValue]) -> None:
    if not visible.issuperset(op.operands):
        raise error_at(op, f"'{op.name}' uses a value before its definition, or outside the region that defines it")
    if isinstance(op, Module):
        _check_symbols(op)
    try:
        op.verify(verify_nested_ops=False)
    except Exception as error:
        # xDSL reports some ill-typed ops through assertions and built-in exceptions.
        reason = str(error).strip().partition("\n")[0] or "its operands or results have the wrong types"
        raise error_at(op, f"'{op.name}' is invalid: {reason}") from None
    _check_structure(op)
    _check_affine(op)
    if op.name in ("memref.subview", "memref.reinterpret_cast"):
        _check_views(op)
    if (access := access_of(op)) is not None:
        _check_access(access)
    for region in op.regions:
        inner = set() if op.has_trait(IsolatedFromAbove, value_if_unregistered=False) else visible
        earlier = dominators(region) if len(region.blocks) > 1 else {}
        for block in region.blocks:
            # A block that can never run may use the values of any other.
            others = [b for b in earlier.get(block, region.blocks) if b is not block]
            added = [*block.args, *(v for b in others for v in (*b.args, *(r for o in b.ops for r in o.results)))]
            inner.update(added)
            for nested in block.ops:
                _verify_op(nested, inner)
                added += nested.results
                inner.update(nested.results)
            inner.difference_update(added)


def _check_symbols(module: Module) -> None:
    defined: dict[object, Operation] = {}
    for op in ops_in(module):
        if (name := op.get_attr_or_prop("sym_name")) is not None and defined.setdefault(name, op) is not op:
            raise error_at(op, f"the symbol {name} is defined twice", (defined[name], "first here"))


def _check_views(op: Any) -> None:
    source, result = (types.shape_of(value.type) for value in (op.operands[0], op.results[0]))
    groups = [group.get_values() for group in (op.static_offsets, op.static_sizes, op.static_strides)]
    counts = [len(source)] * 3 if op.name == "memref.subview" else [1, len(result), len(result)]
    dynamic = sum(group.count(DYNAMIC_INDEX) for group in groups)
    if [len(group) for group in groups] != counts or dynamic != len(op.operands) - 1:
        raise error_at(op, f"'{op.name}' has the wrong number of offsets, sizes or strides")
    sizes = [None if size == DYNAMIC_INDEX else size for size in groups[1]]
    if len(result) > len(sizes) or [size for size in sizes if size != 1] != [size for size in result if size != 1]:
        raise error_at(op, f"the sizes of '{op.name}' differ from those of its result")
    if types.element_of(op.operands[0].type) != types.element_of(op.results[0].type):
        raise error_at(op, f"'{op.name}' cannot change the element type")


def _check_structure(op: Operation) -> None:
    parent = op.parent_op()
    if op.has_trait(IsTerminator, value_if_unregistered=False) and op.next_op is not None:
        raise error_at(op, f"'{op.name}' must be the last op of its block")
    if type(op) in _TERMINATORS.values() and parent is not None and not isinstance(parent, UnregisteredOp):
        if _TERMINATORS.get(parent.name, scf.YieldOp if parent.name.startswith("scf.") else None) is not type(op):
            raise error_at(op, f"'{op.name}' cannot end a '{parent.name}'")
        if parent.name in (*_TERMINATORS, "scf.execute_region") and list(op.operand_types) != list(parent.result_types):
            raise error_at(op, f"'{op.name}' must yield values of the types of its '{parent.name}' results")
    if op.name in _OWN_TERMINATORS and (parent is None or parent.name != _OWN_TERMINATORS[op.name]):
        raise error_at(op, f"'{op.name}' can end only a '{_OWN_TERMINATORS[op.name]}'")
    if isinstance(op, Function | llvm.FuncOp) and not isinstance(parent, Module | None):
        raise error_at(op, "a function must stand in a module")
    blocks, may_branch = blocks_in(op), isinstance(op, Function | llvm.FuncOp | gpu.LaunchOp | scf.ExecuteRegionOp)
    if not may_branch and any(len(region.blocks) > 1 for region in op.regions):
        raise error_at(op, f"'{op.name}' cannot have several blocks in a region")
    if may_branch and not all(block.last_op and block.last_op.has_trait(IsTerminator) for block in blocks):
        raise error_at(op, "a function's block must end with a terminator")
    if isinstance(op, scf.ExecuteRegionOp) and (not blocks or blocks[0].args):
        raise error_at(op, "'scf.execute_region' needs a block that takes no arguments")
    if op.name.startswith("cf.") and op.successors:
        wanted = [kind for block in op.successors for kind in block.arg_types]
        if list(op.operand_types[op.name != "cf.br" :]) != wanted:
            raise error_at(op, f"the operands of '{op.name}' do not suit the arguments of its successors")
    if any(block.parent is not None and block is block.parent.first_block for block in op.successors):
        raise error_at(op, "a region's first block cannot be branched to")
    if (terminator := _TERMINATORS.get(op.name)) and not all(isinstance(b.last_op, terminator) for b in blocks):
        raise error_at(op, f"'{op.name}' must end with '{terminator.name}'")
    if op.name in ("affine.if", "scf.if") and ((op.results and len(blocks) < 2) or any(block.args for block in blocks)):
        raise error_at(op, f"the regions of '{op.name}' take no arguments, and with results it needs an 'else'")
    if op.name in ("memref.alloc", "memref.alloca") and len(op.operands) != types.shape_of(op.results[0].type).count(
        None
    ):
        raise error_at(op, f"'{op.name}' needs a size for each dynamic axis")
    if krnl.LOOP in op.result_types and not isinstance(op, krnl.SCHEDULE_OPS):
        raise error_at(op, "only schedule ops may produce loops")
    if any(krnl.LOOP in block.arg_types for block in blocks) or (
        krnl.LOOP in op.operand_types and not op.name.startswith("krnl.")
    ):
        raise error_at(op, "a loop is not a value: only krnl ops may take one")


def _check_affine(op: Operation) -> None:
    if isinstance(op, affine.ForOp):
        if not 0 < step_of(op) < 2**62 or not op.lowerBoundMap.data.results or not op.upperBoundMap.data.results:
            raise error_at(op, "'affine.for' needs a positive step, and a result in each bound's map")
        _check_operands(op, op.lowerBoundMap.data, op.lowerBoundOperands)
        _check_operands(op, op.upperBoundMap.data, op.upperBoundOperands)
    elif isinstance(op, AffineParallelOp):
        for maps, operands in op.sides:
            for bound in maps[:1]:
                _check_operands(op, bound, operands)
    elif op.name.startswith("affine."):
        shape = op.properties.get("condition" if isinstance(op, affine_ops.IfOp) else "map")
        access = access_of(op)
        if isinstance(shape, AffineMapAttr | AffineSetAttr):
            # As in MLIR, these three compute with any index.
            computes = op.name in ("affine.apply", "affine.min", "affine.max")
            if computes and isinstance(shape, AffineMapAttr) and not shape.data.results:
                raise error_at(op, f"the map of '{op.name}' must have a result")
            _check_operands(op, shape.data, access.indices if access else op.operands, any_index=computes)


def _check_operands(
    op: Operation, shape: AffineMap | AffineSet, operands: Sequence[SSAValue], any_index: bool = False
) -> None:
    if len(operands) != shape.num_dims + shape.num_symbols:
        raise error_at(op, f"'{op.name}' needs an operand for each dim and symbol")
    for number, operand in enumerate(() if any_index else operands):
        if not (is_dim if number < shape.num_dims else is_symbol)(operand):
            role = "dim" if number < shape.num_dims else "symbol"
            raise error_at(op, f"an operand of '{op.name}' is not a valid affine {role}")


def _check_access(access: Access) -> None:
    op, memref, value = access.op, access.memref.type, access.value.type
    if not isinstance(memref, MemRefType):
        raise error_at(op, f"'{op.name}' needs a ranked memref")
    count = len(access.indices if access.map is None else access.map.data.results)
    if count != memref.get_num_dims():
        raise error_at(op, f"'{op.name}' has {count} subscripts for {memref}")
    if (alignment := access.alignment) is not None and not (0 < alignment <= 2**32 and alignment.bit_count() == 1):
        raise error_at(op, "an alignment must be a power of two")
    is_vector = "vector" in op.name and isinstance(value, VectorType) and count > 0
    if (types.element_of(value) if is_vector else value) != memref.element_type:
        raise error_at(op, f"'{op.name}' cannot move a {value} to or from {memref}")
