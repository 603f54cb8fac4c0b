"""Spells `sum`, `min`, `max`, `any` and `all` of a generator expression or of an iterable as a function with loops."""

from __future__ import annotations

import ast
import math
from typing import Any

from loopweave._frontend.python.tracing.values import Static, Value

# A generator's own expressions must not see these functions' names, hence the underscores.
_FOLD = """
def {name}(_items_, _start_={start}):
    for _item_ in _items_:
        _start_ = _start_ {operator} _item_
    return _start_
"""
_EXTREME = """
def {name}(_items_, *, _default_=None):
    _best_ = None
    for _item_ in _items_:
        if _best_ is None or _item_ {operator} _best_:
            _best_ = _item_
    if _best_ is None:
        if _default_ is None:
            raise ValueError("the argument of {name}() is empty")
        return _default_
    return _best_
"""
_SEARCH = """
def {name}(_items_):
    for _item_ in _items_:
        if {operator} _item_:
            return {found}
    return not {found}
"""
_TEMPLATES: dict[Any, str] = {
    sum: _FOLD.format(name="sum", start=0, operator="+"),
    math.prod: _FOLD.format(name="prod", start=1, operator="*"),
    max: _EXTREME.format(name="max", operator=">"),
    min: _EXTREME.format(name="min", operator="<"),
    any: _SEARCH.format(name="any", operator="", found=True),
    all: _SEARCH.format(name="all", operator="not", found=False),
}


def is_reduction(callee: Value, arguments: int) -> bool:
    if not isinstance(callee, Static) or not any(callee.value is function for function in _TEMPLATES):
        return False
    return arguments == 1 or (arguments == 2 and callee.value is sum)


def _placed(text: str, place: ast.AST) -> Any:
    function = ast.parse(text).body[0]
    for node in ast.walk(function):
        ast.copy_location(node, place)
    return function


def reducing_function(callee: Any, call: ast.Call, generator: Any) -> ast.FunctionDef:
    """With a generator, its loops are put in, and the first parameter is what the outermost goes through."""
    function: ast.FunctionDef = _placed(_TEMPLATES[callee.value], call)
    if generator is None:
        return function
    place, loop = next((n, statement) for n, statement in enumerate(function.body) if isinstance(statement, ast.For))
    body: list[ast.stmt] = [ast.copy_location(ast.Assign([loop.target], generator.elt), generator.elt), *loop.body]
    for clause in reversed(generator.generators):
        source = loop.iter if clause is generator.generators[0] else clause.iter
        for test in reversed(clause.ifs):
            body = [ast.copy_location(ast.If(test, body, []), test)]
        body = [ast.copy_location(ast.For(clause.target, source, body, []), clause.target)]
    function.body[place] = body[0]
    return function


def single_item_function(comprehension: ast.ListComp | ast.GeneratorExp) -> ast.FunctionDef:
    """From an item of the iterable to an item of the result."""
    function = _placed("def item(_item_):\n    _ = _item_\n    return _", comprehension)
    function.body[0].targets, function.body[1].value = [comprehension.generators[0].target], comprehension.elt
    return function  # type: ignore[no-any-return]
