"""What native/processor.c needs to ask a processor whether it has the features that a model's code uses."""

from __future__ import annotations

from loopweave._codegen.llvm.text import Unit
from loopweave._target.cpu import Target
from loopweave._target.features import ARM_FEATURES, X86_FEATURES

# As bytes, because llvmlite cannot assemble for another architecture than its own.
_X86_FUNCTIONS = {
    # push rbx; mov r8, rdx; mov eax, edi; mov ecx, esi; cpuid; store eax, ebx, ecx and edx 8 bytes apart; pop rbx; ret
    "lw_cpuid": ("i64, i64, ptr", "53 4989d0 89f8 89f1 0fa2 498900 49895808 49894810 49895018 5b c3"),
    # xor ecx, ecx; xgetbv; ret
    "lw_xgetbv": ("", "31c9 0f01d0 c3"),
}


def feature_table(unit: Unit, target: Target) -> str:
    """An `lw_feature` for each that the target needs."""
    fields: list[str | int] = []
    for feature in target.needed_features:
        fields.append(unit.string(f"this processor lacks {feature}, which the model's code needs"))
        if target.architecture == "aarch64":
            entry, bit = ARM_FEATURES[feature]
            fields += [entry, 0, 0, bit, 0]
        else:
            fields += X86_FEATURES[feature]
    return unit.table(fields)


def define_x86_functions(unit: Unit) -> None:
    for name, (parameters, code) in _X86_FUNCTIONS.items():
        data = bytes.fromhex(code)
        prologue = f"<{{{', '.join(['i8'] * len(data))}}}> <{{{', '.join(f'i8 {byte}' for byte in data)}}}>"
        unit.definitions.append(f"define i64 @{name}({parameters}) noinline prologue {prologue} {{\n  ret i64 0\n}}\n")
