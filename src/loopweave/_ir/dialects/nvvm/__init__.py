"""The nvvm dialect: NVIDIA's special registers, barriers, warp-wide ops, asynchronous copies and tensor cores."""

from __future__ import annotations

from xdsl.ir import Dialect

from loopweave._ir.dialects.nvvm.arithmetic import OPS as _ARITHMETIC
from loopweave._ir.dialects.nvvm.attributes import ATTRIBUTES, Rounding, ShuffleKind, VoteKind
from loopweave._ir.dialects.nvvm.matrices import OPS as _MATRICES
from loopweave._ir.dialects.nvvm.matrices import SUMS, mma_properties
from loopweave._ir.dialects.nvvm.memory import OPS as _MEMORY
from loopweave._ir.dialects.nvvm.threads import OPS as _THREADS
from loopweave._ir.dialects.nvvm.threads import REGISTER, REGISTERS, WITH_VALIDITY

__all__ = [
    "REGISTER", "REGISTERS", "SUMS", "WITH_VALIDITY", "Rounding", "ShuffleKind", "VoteKind", "mma_properties"
]  # fmt: skip

LAUNCH_BOUNDS = {"nvvm.maxntid": 3, "nvvm.reqntid": 3, "nvvm.minctasm": 1, "nvvm.maxnreg": 1}
"""A kernel's attributes, and how many numbers each may have."""
CLUSTER_BOUNDS = {"nvvm.cluster_dim": 3, "nvvm.cluster_max_blocks": 1, "nvvm.blocksareclusters": 0}
"""The same, for kernels that loopweave only translates: it launches no clusters."""
NVVM = Dialect("nvvm", [*_THREADS, *_MEMORY, *_MATRICES, *_ARITHMETIC], [*ATTRIBUTES])
