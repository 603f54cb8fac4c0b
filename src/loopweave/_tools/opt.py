"""`loopweave opt` and `loopweave translate`, which spell their flags as MLIR's tools do."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from loopweave._codegen.backend import machine_code
from loopweave._codegen.cuda.device import emit_device_code, link_device_text
from loopweave._codegen.cuda.requirements import gpu_for
from loopweave._codegen.llvm.attributes import check_attributes
from loopweave._codegen.llvm.module import emit_plain
from loopweave._codegen.llvm.supported import check_supported
from loopweave._driver.passes import PASSES, TEST_MODES, make_passes, passes_named, run_passes
from loopweave._ir.diagnostics import Diagnostic, IRError, collecting_remarks, error_at
from loopweave._ir.dialects.gpu import GpuModuleOp, LaunchOp
from loopweave._ir.nesting import all_of, device_modules
from loopweave._ir.text.parser import parse_module
from loopweave._ir.text.printer import format_op
from loopweave._ir.verifier import verify
from loopweave._support.errors import LoopweaveError
from loopweave._support.files import write_text
from loopweave._support.source import decode_text
from loopweave._target.cpu import host
from loopweave._target.gpu import DEFAULT_GPU, Gpu, find_gpu
from loopweave._tools.expectations import mismatches

_SHARED_FLAGS = {
    "split-input-file": "Treat each part between `// -----` lines as its own input.",
    "verify-diagnostics": "Compare diagnostics with the input's `expected-...` comments.",
    "allow-unregistered-dialect": "Accept ops of unknown dialects.",
}
_TRANSLATIONS = {
    "mlir-to-llvmir": "Give LLVM IR for the host, which needs only libc.",
    "mlir-to-nvvmir": "Give LLVM IR for NVIDIA GPUs.",
    "mlir-to-ptx": f"Give PTX, for the GPU that --gpu=NAME names ({DEFAULT_GPU}).",
}
_FLAGS = {
    "opt": _SHARED_FLAGS | {"mlir-print-op-generic": "Print every op in the generic form."},
    "translate": _SHARED_FLAGS | _TRANSLATIONS,
}
# What `loopweave translate` does before it emits.
PLAIN_PASSES = ("expand-ops", "lift-cf-to-scf", "convert-krnl-to-affine=unroll=false", "expand-math")
_OUTLINING = ("gpu-sink-constants", "gpu-kernel-outlining")
_DEVICE_CHECKS = ("transform-unmasked", "check-convergence=can-unmask=false")
_DEVICE_PASSES = (*PLAIN_PASSES, *_DEVICE_CHECKS, "expand-remainder", "convert-gpu-to-nvvm")
_SEPARATOR = re.compile(r"^// -----+[ \t\r]*$", re.MULTILINE)


@dataclass
class _Invocation:
    file: str | None = None
    output: str | None = None
    gpu: str = DEFAULT_GPU
    flags: set[str] = field(default_factory=set)
    passes: list[tuple[str, list[str]]] = field(default_factory=list)


def _usage(tool: str) -> str:
    lines = [
        f"Usage: loopweave {tool} [FILE|-] {'[--PASS[=OPTIONS]]... ' if tool == 'opt' else ''}[FLAGS] [-o FILE]",
        "",
        "Flags:",
    ]
    lines += [f"  --{name:<28}{summary}" for name, summary in _FLAGS[tool].items()]
    if tool == "opt":
        lines += ["", "Passes, run in the order given, with their options:"]
        for name, info in PASSES.items():
            lines += [f"  --{name:<28}{info.summary}", *(f"      {key}={value}" for key, value in info.options.items())]
    return "\n".join(lines) + "\n"


def _parse_arguments(tool: str, arguments: Sequence[str]) -> _Invocation:
    call, words = _Invocation(), iter(arguments)
    for word in words:
        name, has_value, value = word.removeprefix("-").removeprefix("-").partition("=")
        if word == "-" or not word.startswith("-"):
            if call.file is not None:
                raise LoopweaveError(f"{tool} takes one input, but got {call.file!r} and {word!r}")
            call.file = word
        elif name == "o":
            if not (output := value if has_value else next(words, "")):
                raise LoopweaveError("-o needs a file")
            call.output = output
        elif name == "gpu" and tool == "translate":
            call.gpu = value if has_value else next(words, "")
        elif name in (*_FLAGS[tool], "help", "h") and not has_value:
            call.flags.add(name)
        elif tool == "opt" and name in PASSES:
            call.passes.append((name, value.split()))
        elif name in TEST_MODES and call.passes and call.passes[-1][0] == "test-loop-fusion":
            call.passes[-1][1].append(word.lstrip("-"))
        else:
            raise LoopweaveError(f"unknown flag {word!r}", hint=f"`loopweave {tool} --help` lists the flags")
    return call


def _action(tool: str, call: _Invocation) -> Callable[[ModuleOp], str]:
    passes = [step for name, words in call.passes for step in make_passes(name, words)]

    def optimize(module: ModuleOp) -> str:
        for step in passes:
            run_passes(module, [step])
            verify(module)
        return format_op(module, generic="mlir-print-op-generic" in call.flags)

    if tool == "opt":
        return optimize
    if len(call.flags.intersection(_TRANSLATIONS)) != 1:
        raise LoopweaveError("say what to translate to", hint=" or ".join(f"--{name}" for name in _TRANSLATIONS))
    if "mlir-to-llvmir" in call.flags:
        return _to_llvm_ir
    return functools.partial(_to_device_code, gpu=find_gpu(call.gpu), as_ptx="mlir-to-ptx" in call.flags)


def _to_llvm_ir(module: ModuleOp) -> str:
    if owners := all_of(GpuModuleOp, module):
        raise error_at(owners[0], "device code needs --mlir-to-nvvmir")
    check_supported(module)
    run_passes(module, passes_named(PLAIN_PASSES))
    return emit_plain(module, host())


def _to_device_code(module: ModuleOp, gpu: Gpu, as_ptx: bool) -> str:
    for launch in all_of(LaunchOp, module):
        check_attributes(launch)
    run_passes(module, passes_named(_OUTLINING))
    for owner in device_modules(module):
        check_supported(owner)
    run_passes(module, passes_named(_DEVICE_PASSES))
    gpu = gpu_for(module, gpu) if as_ptx else gpu
    text = link_device_text([*emit_device_code(module, hosted=False, for_ptx=as_ptx).units.values()], gpu)
    return machine_code.generate(text, gpu, assembly=True).decode() if as_ptx else text


def _read(file: str | None) -> tuple[str, str]:
    name, data = (
        ("<stdin>", sys.stdin.buffer.read()) if file in (None, "-") else (str(file), Path(str(file)).read_bytes())
    )
    return name, decode_text(data, name)


def run_tool(tool: str, arguments: Sequence[str]) -> int:
    """Returns the exit status. Nothing is written to a file unless all went well."""
    call = _parse_arguments(tool, arguments)
    if call.flags & {"help", "h"}:
        write_text(_usage(tool), None)
        return 0
    action = _action(tool, call)
    name, text = _read(call.file)
    lines, results, first_line, has_failed = text.split("\n"), [], 1, False
    for part in _SEPARATOR.split(text) if "split-input-file" in call.flags else [text]:
        result = ""
        with collecting_remarks() as diagnostics:
            try:
                unregistered = "allow-unregistered-dialect" in call.flags
                result = action(parse_module(part, name, allow_unregistered=unregistered, first_line=first_line))
            except IRError as error:
                diagnostics.append(error.diagnostic)
        shown: list[Diagnostic] = (
            mismatches(part, first_line, diagnostics) if "verify-diagnostics" in call.flags else diagnostics
        )
        for diagnostic in shown:
            print(diagnostic.format(name, lines), file=sys.stderr)
        has_failed |= any(diagnostic.severity == "error" for diagnostic in shown)
        results.append(result)
        first_line += part.count("\n")
    if not has_failed or call.output is None:
        write_text("\n// -----\n".join(results), None if call.output is None else Path(call.output))
    return int(has_failed)
