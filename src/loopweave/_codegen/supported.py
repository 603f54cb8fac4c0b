"""Refuses, before any pass works on it, a module whose types or structure no code can be generated for."""

from __future__ import annotations

from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType, ModuleOp, UnregisteredOp
from xdsl.ir import Attribute
from xdsl.traits import SymbolTable

from loopweave._ir import krnl, types
from loopweave._ir.diagnostics import error_at
from loopweave._ir.memref_ops import GlobalOp

_MAX_LANES = 1024
_MAX_BYTES = 2**48
_MAX_GLOBAL_BYTES = 2**30


def _is_supported(kind: Attribute) -> bool:
    if isinstance(kind, MemRefType):
        has_layout = types.is_dense(kind) or len(types.strides_of(kind) or ()) == kind.get_num_dims()
        return has_layout and types.is_number(kind.element_type) and _static_bytes(kind) <= _MAX_BYTES
    return kind == krnl.LOOP or (types.is_number_or_vector(kind) and 0 < (types.lanes_of(kind) or 1) <= _MAX_LANES)


def _static_bytes(kind: Attribute) -> int:
    size = types.bytes_of(kind)
    for extent in types.shape_of(kind):
        size *= extent or 1
    return size


def check_supported(module: ModuleOp) -> None:
    for op in module.ops:
        if not isinstance(op, func.FuncOp | GlobalOp | krnl.EntryPointOp):
            raise error_at(op, f"only functions, globals and an entry point may stand in a module, not '{op.name}'")
    for op in module.body.walk():
        kinds = list(op.result_types)
        if isinstance(op, UnregisteredOp):
            raise error_at(op, f"cannot generate code for '{op.op_name.data}'")
        if isinstance(op, func.FuncOp):
            kinds += [*op.function_type.inputs, *op.function_type.outputs]
            if len(op.body.blocks) > 1 or any(not isinstance(b.last_op, func.ReturnOp) for b in op.body.blocks):
                raise error_at(op, "cannot generate code for branches between blocks; use scf or affine ops")
        if isinstance(op, GlobalOp):
            kinds.append(op.type)
            if _is_supported(op.type) and _static_bytes(op.type) > _MAX_GLOBAL_BYTES:
                raise error_at(op, f"a global may take at most {_MAX_GLOBAL_BYTES} bytes")
        if op.name == "memref.get_global":
            found = SymbolTable.lookup_symbol(op, op.properties["name"])  # type: ignore[arg-type]
            if not isinstance(found, GlobalOp) or found.type != op.results[0].type:
                raise error_at(op, "there is no global of this name and type")
        for kind in kinds:
            if not _is_supported(kind):
                raise error_at(op, f"cannot generate code for the type {kind}")
