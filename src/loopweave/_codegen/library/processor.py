"""The routine that asks the processor whether it has the features that a model's code uses."""

from __future__ import annotations

from loopweave._codegen.llvm.text import Unit
from loopweave._codegen.word_routine import WordRoutine
from loopweave._runtime.code import CHECK_PROCESSOR
from loopweave._target.cpu import Target
from loopweave._target.features import ARM_FEATURES, X86_FEATURES, X86_OSXSAVE, CpuidBit

# As bytes, because llvmlite cannot assemble for another architecture than its own.
_MACHINE_CODE = {
    # push rbx; mov r8, rdx; mov eax, edi; mov ecx, esi; cpuid; store eax, ebx, ecx and edx 8 bytes apart; pop rbx; ret
    "lw_cpuid": ("i64, i64, i64", "53 4989d0 89f8 89f1 0fa2 498900 49895808 49894810 49895018 5b c3"),
    # xor ecx, ecx; xgetbv; ret
    "lw_xgetbv": ("", "31c9 0f01d0 c3"),
}


def write_processor_check(unit: Unit, target: Target) -> None:
    """It returns null, or a message."""
    r, is_arm = WordRoutine(unit), target.architecture == "aarch64"
    for name, (parameters, code) in () if is_arm else _MACHINE_CODE.items():
        data = bytes.fromhex(code)
        prologue = f"<{{{', '.join(['i8'] * len(data))}}}> <{{{', '.join(f'i8 {byte}' for byte in data)}}}>"
        unit.definitions.append(f"define i64 @{name}({parameters}) noinline prologue {prologue} {{\n  ret i64 0\n}}\n")
    registers = r.scratch(4)

    def require(word: str, bits: int, feature: str) -> None:
        with r.when(r("and", word, bits), "ne", bits):
            r.leave(r.string(f"this processor lacks {feature}, which the model's code needs"))

    def require_bit(place: CpuidBit, feature: str) -> None:
        r.libc("lw_cpuid", place.leaf & 1 << 31, 0, registers)
        require(r.text.compute(f"zext i1 {r.test(r.load(registers), 'uge', place.leaf)} to i64"), 1, feature)
        r.libc("lw_cpuid", place.leaf, place.subleaf, registers)
        require(r.load(registers, place.register), 1 << place.bit, feature)

    for feature in target.needed_features:
        if is_arm:
            entry, bit = ARM_FEATURES[feature]
            require(r.libc("getauxval", entry), 1 << bit, feature)
            continue
        require_bit(place := X86_FEATURES[feature], feature)
        if place.state:
            require_bit(X86_OSXSAVE, feature)
            require(r.libc("lw_xgetbv"), place.state, feature)
    r.finish(CHECK_PROCESSOR)
