"""Hand-written GPU programs from fragments."""

import re

import loopweave

CONSTANTS = " ".join(
    f"%c{n} = arith.constant {n} : index  %i{n} = arith.constant {n} : i32" for n in (0, 1, 2, 3, 4, 16, 32)
)


def launch(body, blocks=(1,), threads=(32,), memory=""):
    """Its ids are %bx, %tx and so on, and its sizes %gx and %sx. A size is a number or a value's name."""
    sizes = [*(*blocks, 1, 1)[:3], *(*threads, 1, 1)[:3]]
    names = [size if isinstance(size, str) else f"%size{n}" for n, size in enumerate(sizes)]
    constants = " ".join(f"{name} = arith.constant {size} : index" for name, size in zip(names, sizes) if name != size)
    return f""" scf.if %true {{ {constants}
      gpu.launch blocks(%bx, %by, %bz) in (%gx = {names[0]}, %gy = {names[1]}, %gz = {names[2]})
          threads(%tx, %ty, %tz) in (%sx = {names[3]}, %sy = {names[4]}, %sz = {names[5]}) {memory} {{
        {body}
        gpu.terminator
      }} }}"""


def program(parameters, body, extra=""):
    """It returns its parameters, which are memrefs. `%n` is the first one's first size."""
    names, kinds = zip(*re.findall(r"(%\w+): (memref<[^>]*>)", parameters))
    return f"""func.func @f({parameters}) -> ({", ".join(kinds)}) {{
      {CONSTANTS} %true = arith.constant true %n = memref.dim {names[0]}, %c0 : {kinds[0]}
      {body}
      return {", ".join(names)} : {", ".join(kinds)}
    }}
    {extra}
    "krnl.entry_point"() {{func = @f, numInputs = {len(names)} : i32, numOutputs = {len(names)} : i32}} : () -> ()"""


def compile_text(folder, text, target, **options):
    (folder / "k.mlir").write_text(text)
    return loopweave.compile(folder / "k.mlir", target=target, threads=2, cache=False, **options)
