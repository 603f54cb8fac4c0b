"""The source of the runtime's native part, which is compiled into every model."""

from importlib import resources
from string import Template

NO_MEMORY = "out of memory"
_FILES = ("runtime.ll", "halves.ll")
_PAUSES = {
    "x86_64": ("llvm.x86.sse2.pause()", "llvm.x86.sse2.pause()"),
    "aarch64": ("llvm.aarch64.isb(i32)", "llvm.aarch64.isb(i32 15)"),
}


def runtime_source(architecture: str) -> str:
    declared, called = _PAUSES[architecture]
    template = Template("\n".join(resources.files("loopweave._runtime").joinpath(name).read_text() for name in _FILES))
    return template.substitute(declare_pause=f"declare void @{declared}", pause=f"call void @{called}")
