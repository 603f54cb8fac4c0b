"""Every op that loopweave knows, by name."""

from __future__ import annotations

from xdsl.dialects import affine, arith, builtin, cf, func, math, memref, scf, vector
from xdsl.ir import Operation

from loopweave._ir.dialects import (
    affine_ops,
    arith_ops,
    func_ops,
    gpu_ops,
    host_ops,
    krnl,
    llvm,
    memref_ops,
    nvvm,
    simt,
)

DIALECTS = (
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
    llvm.LLVM,
    nvvm.NVVM,
    simt.SIMT,
    host_ops.HOST,
)
OPS: dict[str, type[Operation]] = {op.name: op for dialect in DIALECTS for op in dialect.operations}
OPS |= {op.name: op for module in (affine_ops, arith_ops, func_ops, memref_ops) for op in module.OVERRIDES}
