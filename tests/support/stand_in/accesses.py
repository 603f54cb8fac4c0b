"""Makes every access of a kernel report itself, since a CPU forgives misalignment, and one thread cannot race."""

import itertools
import re

import llvmlite.binding as llvm

from loopweave._target.cpu import host
from stand_in.intrinsics import bytes_of

# As LLVM prints them: each has an alignment, and only a store has an operand before its address.
ACCESS = re.compile(
    r"^  (?:%\S+ = (?:load [^\n]*?,|atomicrmw (?:volatile )?\w+|cmpxchg)|store [^\n]*?,) "
    r"(ptr(?: addrspace\(\d+\))? (?:[%@][\w.$]+|[%@]\"[^\"]*\"|\w+ [\w ]*\(.*\)))(?=(?:,.*| \w+)?, align (\d+))",
    re.M,
)
PLAIN = re.compile(r"  (?:%\S+ = )?(load|store) (<\d+ x \w+>|\w+)(?<!volatile)(?<!atomic)[ ,]")
MASKED = re.compile(r"^  .*call .*@llvm\.masked\.(?:load|store).*?(ptr) align (\d+)( %[\w.]+)", re.M)


def in_registers(text):
    """A check would keep a tile in memory, since it takes the address."""
    with llvm.parse_assembly(text) as module:
        machine = llvm.Target.from_triple(host().triple).create_target_machine()
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        return str(module)


def with_access_checks(text):
    numbers = itertools.count()

    def check(pointer, alignment, access):
        name = f"%address.{next(numbers)}"
        plain = PLAIN.match(access)
        size, writes = (bytes_of(plain[2]), int(plain[1] == "store")) if plain else (0, 0)
        call = f"call void @sim_access(i64 {name}, i64 {alignment}, i64 {size}, i32 {writes})"
        return f"{name} = ptrtoint {pointer} to i64\n{call}\n{access}"

    text = in_registers(text)
    wanted = len(re.findall(r"^  (?:%\S+ = (?:load|atomicrmw|cmpxchg)|store) ", text, re.M))
    text, count = ACCESS.subn(lambda found: check(found[1], found[2], found[0]), text)
    assert count == wanted, "the stand-in does not understand an access"
    text = MASKED.sub(lambda found: check(found[1] + found[3], found[2], found[0]), text)
    return f"{text}\ndeclare void @sim_access(i64, i64, i64, i32)\n"
