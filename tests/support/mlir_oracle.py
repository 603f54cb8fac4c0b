"""Runs MLIR functions through MLIR's own lowering, so that nothing of loopweave's decides their meaning."""

import ctypes
import faulthandler
import mmap
import os
import subprocess
import warnings

import llvmlite.binding as llvm
import numpy as np

from loopweave._driver.passes import passes_named, run_passes
from loopweave._ir.text.parser import parse_module
from loopweave._ir.text.printer import format_op
from loopweave._ir.verifier import verify

LOWERING = [
    "--lower-affine", "--convert-scf-to-cf", "--arith-expand", "--finalize-memref-to-llvm",
    "--convert-func-to-llvm=use-bare-ptr-memref-call-conv", "--convert-arith-to-llvm", "--convert-cf-to-llvm",
    "--reconcile-unrealized-casts",
]  # fmt: skip


def optimized(text, *flags):
    """What `loopweave opt` makes of `text`."""
    module = parse_module(text, "test.mlir", allow_unregistered=True)
    for flag in flags:
        run_passes(module, passes_named([flag]))
        verify(module)
    return format_op(module)


def tool(name, text, *flags):
    done = subprocess.run([name, *flags], input=text, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr[:3000]
    return done.stdout


def load(source):
    """A function from a name to its address, for LLVM IR."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(source), machine)
    engine.finalize_object()
    return engine.get_function_address


def execute(functions, calls):
    """For each function text, its arguments' contents after each call, or None if it crashed.

    Each function is named `@f`, and takes static memrefs followed by indices. A call lists such arguments.
    """
    module = "\n".join(f"module @m{n} {{ {text} }}" for n, text in enumerate(functions))
    parts = tool("mlir-opt-22", module, "--mlir-print-local-scope").split("module @m")[1:]
    bodies = [part[part.index("func.func") : part.rindex("return")] + "return }" for part in parts]
    flat = "\n".join(body.replace("@f(", f"@f{n}(") for n, body in enumerate(bodies))
    address_of = load(tool("mlir-translate-22", tool("mlir-opt-22", flat, *LOWERING), "--mlir-to-llvmir"))
    return [_run_apart(address_of(f"f{n}"), calls) for n in range(len(functions))]


def _run_apart(address, calls):
    """In a child, since a miscompiled function may write anywhere."""
    arrays = [[np.ndarray(a.shape, a.dtype, mmap.mmap(-1, a.nbytes)) for a in call if np.ndim(a)] for call in calls]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if child == 0:
        faulthandler.disable()
        for call, shared in zip(calls, arrays):
            for array, initial in zip(shared, call):
                array[...] = initial
            words = [array.ctypes.data for array in shared] + list(call[len(shared) :])
            ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(words))(address)(*words)
        os._exit(0)
    return None if os.waitpid(child, 0)[1] else [[array.tolist() for array in shared] for shared in arrays]
