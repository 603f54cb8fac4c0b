"""`--check-convergence`: refuses what needs all threads of a block or a subgroup, where some may be elsewhere."""

from __future__ import annotations

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from loopweave._analysis.effects import BARRIERS, callee_of, reachable_functions
from loopweave._analysis.gpu.call_walk import kernels_of, traced_error, walk_calls
from loopweave._analysis.gpu.uniformity import Level, Uniformity
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects import simt
from loopweave._ir.nesting import all_of

_SUBGROUP_WIDE = (
    *("gpu.shuffle", "gpu.subgroup_reduce", "gpu.subgroup_broadcast", "nvvm.shfl.sync", "nvvm.mma.sync"),
    *("nvvm.barrier", "nvvm.barrier.arrive", "nvvm.wmma.mma", "nvvm.ldmatrix"),
)


def check_convergence(module: ModuleOp, *, can_unmask: bool) -> None:
    """Without `can_unmask`, as on NVIDIA's hardware, an unmasked call must find all lanes running anyway."""
    for kernel in kernels_of(module, Uniformity()):
        refuse_recursion(kernel.root, "recursion is not supported in a kernel")
        for context in walk_calls(kernel):
            for op in context.run.control:
                callee = context.run.callees.get(op)
                is_counted = op.name == "nvvm.barrier" and len(op.operands) == 2
                if op.name in BARRIERS and not is_counted:
                    allowed, message = Level.BLOCK, f"'{op.name}' is under control flow that varies within the block"
                elif op.name in _SUBGROUP_WIDE:
                    allowed = Level.SUBGROUP
                    message = f"'{op.name}' is under control flow that varies within the subgroup"
                elif not can_unmask and (op.name == simt.BEGIN or (callee and simt.is_unmasked(callee.root))):
                    allowed = Level.SUBGROUP
                    message = "NVIDIA GPUs cannot lift the mask, so an unmasked call needs uniform control flow"
                else:
                    continue
                if (control := context.control_of(op))[0].level > allowed:
                    raise traced_error(op, message, control)


def refuse_recursion(root: Operation, message: str) -> None:
    """In `root` and all that it calls."""
    for function in (root, *reachable_functions(root)):
        if function in reachable_functions(function):
            callees = ((call, callee_of(call)) for call in all_of(func.CallOp, function))
            call = next(call for call, f in callees if f and function in (f, *reachable_functions(f)))
            raise error_at(function, message, (call, "this call leads back to it"))
