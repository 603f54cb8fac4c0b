"""A stand-in for the CUDA driver, which runs each kernel's NVVM IR on CPU fibers. It is for tests alone.

Once it is loaded under the driver's name, `dlopen` finds it, so the product needs no switch for it.
"""

import ctypes
import importlib.util
import shutil
import subprocess
from pathlib import Path

import llvmlite.binding as llvm

from loopweave._codegen.backend import machine_code
from loopweave._target.cpu import host
from loopweave._target.gpu import Gpu
from stand_in.accesses import with_access_checks
from stand_in.intrinsics import for_host

HERE = Path(__file__).parent
LOAD = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p)
FIND = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p)
DEFAULTS = {
    "devices": 1,
    "capability": 90,
    "memory": 8 << 30,
    "reversed": 0,
    "checks_races": 0,
    "calls_until_failure": 0,
}
# These outlast a test, as do the kernels that a module keeps.
HELD = ["handles", "used_bytes"]
COUNTERS = ["launches", "graph_launches", "uploaded_bytes", "copied_bytes", "waits", "misuses", "fault"]


def toolkit_file(path):
    """`bin/ptxas` or `include/cuda.h`, from NVIDIA's wheels or else an installed toolkit."""
    wheels = importlib.util.find_spec("nvidia")
    roots = [
        folder for base in (wheels.submodule_search_locations if wheels else ()) for folder in Path(base).iterdir()
    ]
    roots += sorted(Path("/usr/local").glob("cuda*"), reverse=True)
    return next((root / path for root in roots if (root / path).exists()), None) or shutil.which(Path(path).name)


class Settings(ctypes.Structure):
    _fields_ = [("load", LOAD), ("find", FIND), *((name, ctypes.c_long) for name in [*DEFAULTS, *HELD, *COUNTERS])]


class StandIn:
    def __init__(self, folder):
        path, sources = folder / "libcuda.so.1", sorted(HERE.glob("*.c"))
        # Fortified longjmp refuses to change stacks, and so does a shadow stack.
        flags = ["-O3", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-fcf-protection=none", "-fno-strict-aliasing"]
        include = Path(toolkit_file("include/cuda.h")).parent
        subprocess.run(
            ["cc", *flags, "-Wl,-soname,libcuda.so.1", f"-I{include}", *sources, "-lm", "-o", path], check=True
        )
        self.settings = Settings.in_dll(ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL), "stand_in")
        self.callbacks = self.settings.load, self.settings.find = LOAD(self.load), FIND(self.find)
        self.folder = folder
        self.sources, self.modules = {}, [None]
        self.edit = str
        """Changes NVVM IR on its way in, for tests that plant a fault."""

        generate = machine_code.generate

        def remembering(source, target, **options):
            code = generate(source, target, **options)
            if isinstance(target, Gpu):
                self.sources[code] = source
            return code

        machine_code.generate = remembering
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self.jit = llvm.create_lljit_compiler(use_jit_link=True)

    def reset(self):
        self.edit = str
        for name, value in (DEFAULTS | dict.fromkeys(COUNTERS, 0)).items():
            setattr(self.settings, name, value)

    def load(self, ptx):
        source = for_host(self.edit(self.sources[ptx]))
        image = machine_code.generate(with_access_checks(f'target triple = "{host().triple}"\n{source}'), host())
        builder = llvm.JITLibraryBuilder().add_current_process().add_object_img(image)
        for line in source.splitlines():
            if line.startswith("@describe."):
                builder.export_symbol(line[1:].split()[0])
        self.modules.append(builder.link(self.jit, f"module{len(self.modules)}"))
        return len(self.modules) - 1

    def find(self, module, name):
        return self.modules[module][f"describe.{name.decode()}"]
