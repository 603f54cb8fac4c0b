"""Makes what a kernel returns from its code's results. The common forms get functions that decide nothing again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from loopweave._driver.kernels.arguments import WEAK_TYPES, accept, flattened, parameter_leaves
from loopweave._driver.kernels.compiled import Convention
from loopweave._frontend.python.interface import (
    ArrayResult,
    ConstantResult,
    Kind,
    Result,
    ScalarResult,
    TupleKind,
    TupleResult,
    result_of,
)

Assembler = Callable[[Sequence[Any], Sequence[Any]], Any]
"""It takes the code's results, and the caller's own arguments."""


def assembler_for(convention: Convention, kinds: Sequence[Kind]) -> Assembler:
    choices = [_assembler(outcome, convention, kinds) for outcome in convention.description.outcomes]
    if len(choices) == 1:
        return choices[0]
    return lambda results, arguments: choices[int(results[0])](results, arguments)


def is_whole(result: Result) -> bool:
    """Whether it is assembled with no look at any array's elements."""
    match result:
        case TupleResult():
            return all(map(is_whole, result.items))
        case ScalarResult():
            return result.kind.dtype.kind != "c"
        case ArrayResult():
            return result.view is None and (result.is_argument or result.dtype.kind != "c")
    return True


def _assembler(result: Result, convention: Convention, kinds: Sequence[Kind]) -> Assembler:
    leaves = parameter_leaves(kinds)
    match result:
        case ConstantResult(value=constant):
            return lambda results, arguments: constant
        case TupleResult():
            items = [_assembler(item, convention, kinds) for item in result.items]
            return lambda results, arguments: tuple([item(results, arguments) for item in items])
        case ScalarResult(kind=kind, position=position) if kind.dtype.kind != "c":
            if kind.is_weak:
                weak = WEAK_TYPES[kind.dtype]
                return lambda results, arguments: weak(results[position])
            if kind.dtype == convention.results[position].dtype:
                return lambda results, arguments: results[position]
            return lambda results, arguments: results[position].astype(kind.dtype)
        case ArrayResult(view=None, is_argument=True, position=position):
            if any(isinstance(kind, TupleKind) for kind in kinds):
                return lambda results, arguments: flattened(arguments)[leaves[position]]
            return lambda results, arguments: arguments[leaves[position]]
        case ArrayResult(view=None, dtype=dtype, position=position) if dtype.kind != "c":
            if dtype == convention.results[position].dtype:
                return lambda results, arguments: results[position]
            return lambda results, arguments: results[position].view(dtype)

    def assemble(results: Sequence[Any], arguments: Sequence[Any]) -> Any:
        given = flattened(arguments)
        parameters = [each if type(each) is np.ndarray else accept(each, "") for each in map(given.__getitem__, leaves)]
        return result_of([result], results, parameters)

    return assemble
