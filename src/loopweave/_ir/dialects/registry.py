"""Every op that loopweave knows, by name."""

from __future__ import annotations

from xdsl.dialects import affine, arith, builtin, cf, func, math, memref, scf, vector
from xdsl.ir import Dialect, Operation

from loopweave._ir.dialects import affine_ops, arith_ops, func_ops, gpu_ops, host_ops, krnl, memref_ops, simt

_COMMON = (
    builtin.Builtin,
    affine.Affine,
    arith.Arith,
    cf.Cf,
    func.Func,
    math.Math,
    memref.MemRef,
    scf.Scf,
    vector.Vector,
    krnl.KRNL,
    gpu_ops.GPU,
    simt.SIMT,
    host_ops.HOST,
)


def all_dialects() -> tuple[Dialect, ...]:
    """It adds the ops of those that are slow to import, and that only text has or a CPU does without."""
    from loopweave._ir.dialects import llvm, nvvm
    from loopweave._ir.dialects.expanded import affine_parallel, krnl_buffers, scf_parallel, small_ops

    rare = (llvm.LLVM, nvvm.NVVM)
    OPS.update((op.name, op) for dialect in rare for op in dialect.operations)
    OPS.update((op.name, op) for module in (krnl_buffers, scf_parallel, small_ops) for op in module.OPS)
    OPS[affine_parallel.AffineParallelOp.name] = affine_parallel.AffineParallelOp
    return (*_COMMON, *rare)


class _Ops(dict[str, type[Operation]]):
    def __missing__(self, name: str) -> type[Operation]:
        all_dialects()
        if name not in self:
            raise KeyError(name)
        return self[name]


OPS = _Ops((op.name, op) for dialect in _COMMON for op in dialect.operations)
OPS.update((op.name, op) for module in (affine_ops, arith_ops, func_ops, memref_ops) for op in module.OVERRIDES)
