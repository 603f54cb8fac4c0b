"""The program that runs LLVM. It is a process of its own, because a failure in LLVM ends the process.

It answers pickled calls on standard input until that closes or stays silent. It imports only what those need, so
that it starts quickly.
"""

import functools
import gc
import importlib
import os
import pickle
import select
import sys
from typing import Any

IDLE_SECONDS = 10


@functools.cache
def _machine(triple: str, cpu: str, features: str, level: int) -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=cpu, features=features, opt=level, reloc="pic", codemodel="small"
    )


def generate(
    source: str, triple: str, cpu: str, features: str, assembly: bool, optimises: bool, level: int = 2
) -> bytes:
    import llvmlite.binding as llvm

    # Strength reduction's whole search is a third of LLVM's time, and finds nothing more in the emitter's addresses.
    is_thorough = optimises or triple.startswith("nvptx")
    llvm.set_option("", f"--lsr-complexity-limit={65535 if is_thorough else 16}")
    llvm.set_option("", f"--lsr-setupcost-depth-limit={7 if is_thorough else 1}")
    machine = _machine(triple, cpu, features, level)
    with llvm.parse_assembly(source) as module:
        module.data_layout = str(machine.target_data)
        module.verify()
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_unrolling, tuning.slp_vectorization = False, False
        tuning.loop_vectorization, tuning.loop_interleaving = True, True
        builder = llvm.create_pass_builder(machine, tuning)
        if optimises:
            # llvmlite offers LICM and the loop vectoriser only as parts of a whole level.
            passes = builder.getModulePassManager()
        else:
            # Loops arrive tiled, vectorised and with invariants hoisted. What is left is to put tiles in registers.
            passes = llvm.create_new_module_pass_manager()
            passes.add_sroa_pass()
            passes.add_simplify_cfg_pass()
        passes.run(module, builder)
        return bytes(machine.emit_assembly(module).encode() if assembly else machine.emit_object(module))


def serve() -> None:
    # These are loaded while the compiler is still busy with the model.
    gc.disable()
    for module in ("llvmlite.binding", *sys.argv[1:]):
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    # Whatever LLVM prints must not end up among the answers.
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while select.select([requests], [], [], IDLE_SECONDS)[0] and requests.peek(1):  # type: ignore[union-attr]
        function, arguments = pickle.load(requests)
        pickle.dump((function or generate)(*arguments), answers)
        answers.flush()


if __name__ == "__main__":
    serve()
