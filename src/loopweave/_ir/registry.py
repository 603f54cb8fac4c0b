"""Every op that loopweave knows, by name."""

from __future__ import annotations

from xdsl.dialects import affine, arith, builtin, cf, func, math, memref, vector
from xdsl.ir import Operation

from loopweave._ir import krnl, upstream

DIALECTS = (
    builtin.Builtin,
    affine.Affine,
    arith.Arith,
    cf.Cf,
    func.Func,
    math.Math,
    memref.MemRef,
    vector.Vector,
    krnl.KRNL,
)
OPS: dict[str, type[Operation]] = {op.name: op for dialect in DIALECTS for op in dialect.operations}
OPS |= {op.name: op for op in upstream.OVERRIDES}
