"""A signature's arithmetic on sizes, as one Python function. A decoder meets new shapes at every step.

Its source holds only numbers and names of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from loopweave._runtime.signature import Signature
from loopweave._support.symbolic import MAX_DIMENSION, ON_NUMBERS, Call, Dim, terms

Layout: TypeAlias = tuple[tuple[int, ...], np.dtype[Any]]
Sized: TypeAlias = tuple[list[int], list[Layout], list[int]]
"""The value of each symbol, the outputs that the code is handed, and the bytes in each input and in each of those."""
Sizer: TypeAlias = Callable[[Sequence[tuple[int, ...]]], Sized | None]


def sizer_for(signature: Signature) -> Sizer:
    """It takes a list of the inputs' shapes, and gives None if they do not suit the signature or break a guard."""
    names: dict[Any, str] = {}
    lines: list[str] = []

    def named(key: Any, text: str) -> str:
        if key not in names:
            lines.append(f"{names.setdefault(key, f'v{len(names)}')} = {text}")
        return names[key]

    def atom(own: Any) -> str:
        if not isinstance(own, Call):
            return names[own]
        return named(own, f"{own.kind}({size(own.lhs)}, {size(own.rhs)})")

    def size(value: Dim) -> str:
        return " + ".join("*".join([str(factor), *map(atom, own)]) for own, factor in terms(value).items()) or "0"

    def shape(sizes: tuple[Dim, ...]) -> str:
        return named(sizes, f"({''.join(f'{size(each)}, ' for each in sizes)})")

    def byte_count(sizes: tuple[Dim, ...], itemsize: int) -> str:
        return named((sizes, itemsize), "*".join([str(itemsize), *(f"({size(each)})" for each in sizes)]))

    lines.append(f"if [*map(len, shapes)] != {[len(port.shape) for port in signature.inputs]}: return None")
    for number, port in enumerate(signature.inputs):
        for axis, name in enumerate(port.sizes_or_names):
            if isinstance(name, str):
                named(name, f"shapes[{number}][{axis}]")
    symbols = ", ".join(names[name] for name in signature.symbols)
    lines.append(f"if max([0, {symbols}]) > {MAX_DIMENSION}: return None")
    lines.append(f"if shapes != [{', '.join([shape(port.shape) for port in signature.inputs])}]: return None")
    for guard in signature.guards:
        constraint = size(guard.constraint)
        lines.append(f"if {constraint} {'!=' if guard.exact else '<'} 0: return None")
    handed = () if signature.returns_outputs else signature.outputs
    outputs = ", ".join(
        [named((p.shape, p.dtype.name), f"({shape(p.shape)}, dtypes[{n}])") for n, p in enumerate(handed)]
    )
    counts = ", ".join([byte_count(port.shape, port.dtype.itemsize) for port in (*signature.inputs, *handed)])
    lines.append(f"return [{symbols}], [{outputs}], [{counts}]")
    namespace: dict[str, Any] = {"dtypes": [port.dtype for port in handed]}
    namespace.update(ON_NUMBERS.items())
    exec("def sizer(shapes):" + "".join(f"\n    {line}" for line in lines), namespace)
    return namespace["sizer"]  # type: ignore[no-any-return]
