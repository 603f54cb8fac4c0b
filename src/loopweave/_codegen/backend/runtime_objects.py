"""Compiles the parts of the native runtime, once in each process. It needs nothing else of the compiler."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from loopweave._codegen.backend import machine_code
from loopweave._runtime.native import Part, runtime_ir
from loopweave._target.cpu import Target


def parts_for(target: str) -> list[Part]:
    """What a model needs to run."""
    return ["core", "cuda"] if target == "cuda" else ["core"]


def runtime_object(part: Part, cpu: Target) -> bytes:
    return _compiled(part, replace(cpu, threads=1))


@cache
def _compiled(part: Part, cpu: Target) -> bytes:
    return machine_code.generate(f'target triple = "{cpu.triple}"\n{runtime_ir(part, cpu.architecture)}', cpu)
