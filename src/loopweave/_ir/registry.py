"""Every op that loopweave knows, by name."""

from __future__ import annotations

from xdsl.dialects import affine, arith, builtin, cf, func, math, memref, scf, vector
from xdsl.ir import Operation

from loopweave._ir import affine_ops, arith_ops, krnl, memref_ops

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
)
OPS: dict[str, type[Operation]] = {op.name: op for dialect in DIALECTS for op in dialect.operations}
OPS |= {op.name: op for op in (*affine_ops.OVERRIDES, *arith_ops.OVERRIDES, *memref_ops.OVERRIDES)}
