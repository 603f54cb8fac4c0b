"""Measures how many GFLOP/s the cores reach on nothing but independent fused multiply-adds."""

import ctypes
import time
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding as llvm

from loopweave._codegen import machine_code
from loopweave._support.target import host

TURNS = 20_000_000


def _source(lanes, chains):
    kind, fma = f"<{lanes} x float>", f"@llvm.fma.v{lanes}f32"
    each = range(chains)
    return "\n".join([
        f"declare {kind} {fma}({kind}, {kind}, {kind})",
        "define void @spin(ptr %data, i64 %turns) {",
        f"entry:\n  %x = load {kind}, ptr %data, align 4\n  br label %loop",
        "loop:\n  %i = phi i64 [0, %entry], [%next, %loop]",
        *(f"  %a{n} = phi {kind} [splat (float {n}.0), %entry], [%b{n}, %loop]" for n in each),
        *(f"  %b{n} = call {kind} {fma}({kind} %x, {kind} %x, {kind} %a{n})" for n in each),
        "  %next = add i64 %i, 1\n  %more = icmp ult i64 %next, %turns",
        "  br i1 %more, label %loop, label %done\ndone:",
        *(f"  store volatile {kind} %b{n}, ptr %data, align 4" for n in each),
        "  ret void\n}",
    ])  # fmt: skip


def measure(threads, attempts=15):
    """The best of several attempts, since whatever else the machine does only lowers the figure."""
    target = host()
    lanes, chains = target.lanes(4), target.vector_registers * 3 // 4
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    jit = llvm.create_lljit_compiler()
    image = machine_code.generate(_source(lanes, chains), target)
    library = llvm.JITLibraryBuilder().add_object_img(image).export_symbol("spin").link(jit, "limit")
    spin = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(library["spin"])
    best = float("inf")
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(attempts):
            start = time.perf_counter()
            list(pool.map(lambda _: spin((ctypes.c_float * lanes)(), TURNS), range(threads)))
            best = min(best, time.perf_counter() - start)
    return 2 * lanes * chains * TURNS * threads / best / 1e9
