"""Assignments to names, to tuples of targets and to parts of arrays."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from loopweave._frontend.python.arrays import indexing
from loopweave._frontend.python.arrays.elementwise import assign_result, kept
from loopweave._frontend.python.library.iteration import is_iterator, item_of
from loopweave._frontend.python.library.operators import binary, subscripted
from loopweave._frontend.python.syntax.expressions import OPERATORS, Expressions
from loopweave._frontend.python.tracing.branching import for_each_option
from loopweave._frontend.python.tracing.checks import ensure_equal
from loopweave._frontend.python.tracing.values import NONE, Array, Refusal, Tuple, Value, describe, parts_of


class Assignments(Expressions):
    def run_assignment(self, statement: ast.Assign | ast.AnnAssign | ast.AugAssign) -> None:
        if isinstance(statement, ast.AugAssign):
            self._augmented(statement)
        elif statement.value is not None:
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            is_stored_at_once = len(targets) == 1 and isinstance(targets[0], ast.Subscript)
            value = self.evaluate(statement.value) if is_stored_at_once else self.kept(statement.value)
            for target in targets:
                self.assign(target, value)

    def assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            if is_iterator(value):
                raise Refusal("an iterator cannot be kept in a variable", "write it in the 'for'")
            self.frame.variables[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            self.locate(target)
            items = self.applied(lambda whole: self._unpacked(whole, target.elts), value)
            for number, inner in enumerate(target.elts):
                item = for_each_option(self.b, [items], lambda chosen, n=number: parts_of(chosen)[n])
                self.assign(inner.value if isinstance(inner, ast.Starred) else inner, item)
        elif isinstance(target, ast.Subscript):
            array, subscript = self.kept(target.value), self.subscript(target.slice)
            self.locate(target)
            self.applied(self._store, array, subscript, value)
        else:
            self.locate(target)
            raise Refusal("only variables and the elements of arrays can be assigned to")

    def _unpacked(self, value: Value, targets: Sequence[ast.expr]) -> Tuple:
        star = next((n for n, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
        if isinstance(value, Array) and value.shape and star is None:
            ensure_equal(self.b, value.shape[0], len(targets), f"expected {len(targets)} values to unpack")
            return Tuple(tuple(item_of(self.b, value, number) for number in range(len(targets))))
        if not isinstance(value, Tuple):
            raise Refusal(f"cannot unpack {describe(value)}")
        extra = len(value.items) - len(targets)
        if extra < -1 or (star is None and extra):
            raise Refusal(f"cannot unpack {len(value.items)} values into {len(targets)} targets")
        if star is None:
            return value
        middle = Tuple(value.items[star : star + extra + 1], is_list=True)
        return Tuple((*value.items[:star], middle, *value.items[star + extra + 1 :]))

    def _store(self, array: Value, subscript: Value, value: Value) -> Value:
        if not isinstance(array, Array):
            raise Refusal(f"the items of {describe(array)} cannot be assigned to", "use an array, such as np.zeros(n)")
        indexing.write(self.b, array, subscript, value)
        return NONE

    def _updated(self, name: str, old: Value, operand: Value) -> Value:
        if isinstance(old, Tuple) and old.is_list:
            raise Refusal("a list cannot be changed", "use an array, such as np.zeros(n)")
        result = binary(self.b, name, old, operand)
        if isinstance(old, Array):
            return self.applied(lambda chosen: assign_result(self.b, old, chosen), result)
        return kept(self.b, result)

    def _augmented(self, statement: ast.AugAssign) -> None:
        b, target, name = self.b, statement.target, OPERATORS[type(statement.op)]
        if isinstance(target, ast.Name):
            old, operand = self.frame.look_up(b, target.id), self.evaluate(statement.value)
            self.locate(statement)
            self.frame.variables[target.id] = self.applied(lambda *both: self._updated(name, *both), old, operand)
            return
        if not isinstance(target, ast.Subscript):
            raise Refusal("only variables and the elements of arrays can be assigned to")
        array, subscript = self.kept(target.value), self.subscript(target.slice, is_kept=True)
        self.locate(target)
        old = self.applied(lambda *both: kept(b, subscripted(b, *both)), array, subscript)
        operand = self.evaluate(statement.value)
        self.locate(statement)
        new = self.applied(lambda *both: self._updated(name, *both), old, operand)
        self.applied(self._store, array, subscript, new)
