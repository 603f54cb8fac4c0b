"""What becomes of the attributes in a user's text: each is obeyed, refused, or named in a warning."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from xdsl.dialects.builtin import DenseArrayBase, IntegerAttr, UnitAttr
from xdsl.ir import Attribute, Operation
from xdsl.irdl import IRDLOperation

from loopweave._analysis.affine.slices import BARRIER
from loopweave._codegen.llvm.text import type_name
from loopweave._ir.diagnostics import error_at, warn
from loopweave._ir.dialects import gpu, krnl, llvm, nvvm, simt
from loopweave._ir.dialects.memref_ops import KEPT, SCOPED
from loopweave._ir.text.syntax import Op

# Those that the parser makes, or that a pass or the emitter reads.
_OBEYED = {
    *("sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs", "callee", "kernel", "module"),
    *("function", "workgroup_attributions", "known_block_size", "known_grid_size", "dimension", "mode", "kind", "op"),
    *("cluster_size", "cluster_stride", "broadcast_type", "predicate", "value", "position", "mask", "alignment"),
    *("addr_space", "global_type", "global_name", "constant", "linkage", "elem_type", "rawConstantIndices", "bin_op"),
    *("ordering", "volatile_", "CConv", "unmasked", "sycl-unmasked", "nvvm.kernel"),
    *(gpu.KERNEL, gpu.CONTAINER, gpu.IN_WORKGROUP, simt.HAS_REGIONS),
    *(krnl.EXACT, krnl.OVERLAPPING, krnl.DISTINCT, krnl.VECTOR, krnl.AUTOMATIC, krnl.SCALAR, krnl.COLLAPSED),
    *(krnl.FINAL, krnl.PARALLEL, krnl.UNROLL, krnl.SCHEDULED, krnl.MAPPING, BARRIER, KEPT, SCOPED),
}
# Those that only permit or suggest an optimisation, and what MLIR's generic form always spells out.
_HARMLESS = {
    *("fastmath", "fastmathFlags", "overflowFlags", "noWrapFlags", "isExact", "isDisjoint", "nonNeg", "invariant"),
    *("unnamed_addr", "dso_local", "visibility_", "TailCallKind", "op_bundle_sizes", "op_bundle_tags", "syncscope"),
    *("no_inline", "always_inline", "upper_bound", "uniform", "nontemporal"),
}
_REFUSED = {
    "thread_local_": "thread-local globals",
    **dict.fromkeys(nvvm.CLUSTER_BOUNDS, "clusters outside the llvm dialect"),
    **dict.fromkeys(("llvm.sret", "llvm.byref", "llvm.inreg", "llvm.inalloca", "llvm.nest"), "such conventions"),
}
_PROMISES = ("noalias", "readonly", "writeonly", "readnone", "nonnull", "noundef")
_PASSED_ON = {f"llvm.{name}" for name in (*_PROMISES, "align", "dereferenceable")}
# These decide how an argument travels, so only a function in the llvm dialect can have them.
_CONVENTIONS = {"llvm.byval", "llvm.signext", "llvm.zeroext", "nvvm.grid_constant"}


def check_attributes(op: Operation) -> None:
    declared = op.get_irdl_definition() if isinstance(op, IRDLOperation) else None
    own = {*declared.properties, *declared.attributes} if declared else set()
    own.update((*op.READS, "operandSegmentSizes") if isinstance(op, Op) else ())
    own.update(_known_bounds(op) if gpu.is_kernel(op) else ())
    for name in op.properties | op.attributes:
        if name not in own and name not in _OBEYED and name not in _HARMLESS:
            _report(op, name)
    if (convention := op.get_attr_or_prop("CConv")) and str(convention) not in map(str, llvm.CONVENTIONS):
        raise error_at(op, f"the calling convention {convention} is not supported")
    allowed = _PASSED_ON | _CONVENTIONS if isinstance(op, llvm.FuncOp) else _PASSED_ON
    for name in (name for given in _each(op, "arg_attrs") for name in given):
        if name in _CONVENTIONS - allowed:
            raise error_at(op, f"only an 'llvm.func' can have '{name}' on an argument")
        if name not in allowed:
            _report(op, name)
    for name in (name for given in _each(op, "res_attrs") for name in given):
        _report(op, name)


def _report(op: Operation, name: str) -> None:
    if name in _REFUSED:
        raise error_at(op, f"'{name}' cannot be obeyed: {_REFUSED[name]} are not supported")
    warn(op, f"the attribute '{name}' has no effect here")


def _each(function: Operation, key: str) -> list[Mapping[str, Attribute]]:
    return [given.data for given in getattr(function.get_attr_or_prop(key), "data", ())]


def argument_marks(function: Operation, number: int) -> str:
    """LLVM's words for the attributes of one argument."""
    given = _each(function, "arg_attrs")
    return "".join(f" {mark}" for mark in _marks(function, given[number] if given else {}))


def _marks(function: Operation, given: Mapping[str, Attribute]) -> Iterator[str]:
    for name, value in given.items():
        word = name.removeprefix("llvm.")
        if name == "nvvm.grid_constant":
            yield f'"{name}"'
        elif name == "llvm.byval":
            yield f"byval({type_name(value)})"
        elif word in ("align", "dereferenceable"):
            if not isinstance(value, IntegerAttr) or value.value.data < 1:
                raise error_at(function, f"'{name}' needs a positive integer")
            yield f"{word}({value.value.data})"
        elif name in _PASSED_ON | _CONVENTIONS and isinstance(value, UnitAttr):
            yield word


def _known_bounds(kernel: Operation) -> dict[str, int]:
    return nvvm.LAUNCH_BOUNDS | nvvm.CLUSTER_BOUNDS if isinstance(kernel, llvm.FuncOp) else nvvm.LAUNCH_BOUNDS


def launch_bounds(kernel: Operation) -> dict[str, list[int]]:
    """Those that it states."""
    bounds = {}
    for name, most in _known_bounds(kernel).items():
        if (value := kernel.get_attr_or_prop(name)) is None:
            continue
        numbers = [value.value.data] if isinstance(value, IntegerAttr) else []
        if isinstance(value, DenseArrayBase):
            numbers = [int(number) for number in value.get_values()]
        if not min(most, 1) <= len(numbers) <= most or not all(0 < number < 2**31 for number in numbers):
            raise error_at(
                kernel, f"'{name}' needs {'one positive integer' if most == 1 else 'up to 3 positive sizes'}"
            )
        bounds[name] = numbers
    if "nvvm.maxntid" in bounds and "nvvm.reqntid" in bounds:
        raise error_at(kernel, "PTX does not allow both 'nvvm.maxntid' and 'nvvm.reqntid'")
    if "nvvm.cluster_dim" in bounds and "nvvm.cluster_max_blocks" in bounds:
        raise error_at(kernel, "PTX does not allow both 'nvvm.cluster_dim' and 'nvvm.cluster_max_blocks'")
    if "nvvm.blocksareclusters" in bounds and not bounds.keys() >= {"nvvm.reqntid", "nvvm.cluster_dim"}:
        raise error_at(kernel, "'nvvm.blocksareclusters' needs 'nvvm.reqntid' and 'nvvm.cluster_dim'")
    return bounds
