"""Refuses, before any pass works on it, a module whose types or structure no code can be generated for."""

from __future__ import annotations

from xdsl.dialects.builtin import MemRefType, UnregisteredOp
from xdsl.dialects.llvm import LLVMArrayType, LLVMPointerType, LLVMStructType
from xdsl.ir import Attribute, Operation
from xdsl.traits import SymbolTable

from loopweave._codegen.llvm.attributes import check_attributes
from loopweave._ir import types
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects import gpu, krnl, llvm
from loopweave._ir.dialects.memref_ops import GlobalOp
from loopweave._ir.nesting import Function, Module, blocks_in

_MAX_LANES = 1024
_MAX_BYTES = 2**48
_MAX_GLOBAL_BYTES = 2**30


def _is_supported(kind: Attribute) -> bool:
    if isinstance(kind, MemRefType):
        has_layout = types.is_dense(kind) or len(types.strides_of(kind) or ()) == kind.get_num_dims()
        return has_layout and types.is_number(kind.element_type) and types.static_bytes(kind) <= _MAX_BYTES
    return kind == krnl.LOOP or (types.is_number_or_vector(kind) and 0 < (types.lanes_of(kind) or 1) <= _MAX_LANES)


def _is_llvm_type(kind: Attribute) -> bool:
    if isinstance(kind, LLVMStructType):
        return all(map(_is_llvm_type, kind.types))
    if isinstance(kind, LLVMArrayType):
        return 0 <= kind.size.data <= _MAX_BYTES and _is_llvm_type(kind.type)
    is_plain = not isinstance(kind, MemRefType) and types.element_of(kind) not in (types.INDEX, krnl.LOOP)
    return isinstance(kind, LLVMPointerType) or (is_plain and _is_supported(kind))


def _types_in(op: Operation) -> list[Attribute]:
    kinds = [*op.result_types, *(kind for block in blocks_in(op) for kind in block.arg_types)]
    if isinstance(op, Function):
        kinds += [*op.function_type.inputs, *op.function_type.outputs]
    if isinstance(op, llvm.FuncOp):
        kinds += [*op.inputs, *op.outputs]
    return kinds + [kind for key in ("type", "global_type", "elem_type") if (kind := op.properties.get(key))]


def check_supported(module: Module) -> None:
    check_attributes(module)
    for op in module.ops:
        if not isinstance(op, Function | GlobalOp | krnl.EntryPointOp | llvm.FuncOp | llvm.GlobalOp | gpu.GpuModuleOp):
            raise error_at(op, f"only functions, globals and an entry point may stand in a module, not '{op.name}'")
        if isinstance(op, gpu.GpuModuleOp):
            check_supported(op)
        else:
            for inner in op.walk():
                _check_op(inner)


def _check_op(op: Operation) -> None:
    if isinstance(op, UnregisteredOp):
        raise error_at(op, f"cannot generate code for '{op.op_name.data}'")
    if isinstance(op, GlobalOp) and _is_supported(op.type) and types.static_bytes(op.type) > _MAX_GLOBAL_BYTES:
        raise error_at(op, f"a global may take at most {_MAX_GLOBAL_BYTES} bytes")
    if op.name == "memref.get_global":
        found = SymbolTable.lookup_symbol(op, op.properties["name"])  # type: ignore[arg-type]
        if not isinstance(found, GlobalOp) or found.type != op.results[0].type:
            raise error_at(op, "there is no global of this name and type")
    if isinstance(op, gpu.LaunchOp | gpu.FuncOp):
        for kind in (buffer.type for buffer in (*op.workgroup, *op.private)):
            if not types.is_dense(kind) or None in types.shape_of(kind):
                raise error_at(op, f"workgroup and private memory need a static shape and no layout, unlike {kind}")
    check_attributes(op)
    is_low = op.name.startswith(("llvm.", "nvvm."))
    for kind in _types_in(op):
        if not (_is_llvm_type if is_low else _is_supported)(kind):
            raise error_at(op, f"cannot generate code for the type {kind}")
