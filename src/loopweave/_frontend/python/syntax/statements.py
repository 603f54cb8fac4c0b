"""Runs the statements of one call. A jump sets variables, and what follows it runs only if they are not set."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from loopweave._frontend.python.syntax.frames import RESULT, RETURNS, RUNNING, SKIPS, STOPS
from loopweave._frontend.python.syntax.liveness import Names, always_jumps, has, names_assigned
from loopweave._frontend.python.syntax.loops import Loops, flag
from loopweave._frontend.python.tracing.checks import assume, require
from loopweave._frontend.python.tracing.logic import narrowed, negate
from loopweave._frontend.python.tracing.values import (
    FALSE,
    NONE,
    TRUE,
    Absent,
    Choice,
    Constraints,
    DeadPath,
    Refusal,
    Scalar,
    Static,
    arrays_in,
    describe,
)
from loopweave._support.symbolic import evaluate

_MAX_NESTED_DISPATCHES = 2
_MAX_DISPATCHES = 512
_LARGE_SIZE = 1_000_003
_REFUSED = {
    ast.Try: "'try'",
    ast.With: "'with'",
    ast.Global: "'global'",
    ast.Nonlocal: "'nonlocal'",
    ast.Delete: "'del' of an item",
    ast.Match: "'match'",
    ast.ClassDef: "a class",
    ast.Import: "'import'",
    ast.ImportFrom: "'import'",
}


class Statements(Loops):
    _dispatches = 0

    def run(self, statements: Sequence[ast.stmt]) -> None:
        for number, statement in enumerate(statements):
            rest = statements[number + 1 :]
            if (test := self._choice_of_arrays(statement)) is not None:
                if self._dispatch(test, statement, rest):
                    return
            elif isinstance(statement, ast.If):
                if self._if(statement, rest):
                    return
            else:
                self.locate(statement)
                self._execute(statement)
            if flag(self.frame.variables, SKIPS).data is not False:
                if rest:
                    self.unless(SKIPS, lambda rest=rest: self._arm(rest, rest[-1]))  # type: ignore[misc]
                return

    def _keep_only(self, names: Names) -> None:
        variables = self.frame.variables
        self.frame.variables = {name: value for name, value in variables.items() if name in names or name in RUNNING}

    def _arm(self, statements: Sequence[ast.stmt], last: ast.stmt) -> None:
        """`last` is the statement that they end, which says what is worth merging."""
        self.run(statements)
        if flag(self.frame.variables, SKIPS).data is False:
            self._keep_only(self.liveness.after[last])

    def _choice_of_arrays(self, statement: ast.stmt) -> Scalar | None:
        for name, value in self.frame.variables.items():
            if isinstance(value, Choice) and name in self.liveness.reads(statement):
                value = narrowed(self.b, value)
                if isinstance(value, Choice) and sum(any(arrays_in(option)) for option in value.options) > 1:
                    return value.tests[0]
        return None

    def _dispatch(self, test: Scalar, statement: ast.stmt, rest: Sequence[ast.stmt]) -> bool:
        """Compiles code once for each array that a variable may be. Says whether that took in the rest."""
        takes_rest = self._dispatches < _MAX_NESTED_DISPATCHES
        statements = [statement, *rest] if takes_rest else [statement]
        self.locate(statement)
        self.b.unit.dispatches += 1
        if self.b.unit.dispatches > _MAX_DISPATCHES:
            raise Refusal(
                f"the variables here may be so many arrays that over {_MAX_DISPATCHES} copies of the code are needed",
                "give the arrays that one variable names the same type and layout",
            )
        self._dispatches += 1
        try:
            self.split(test, *[lambda: self._arm(statements, statements[-1])] * 2)
        finally:
            self._dispatches -= 1
        return takes_rest

    def _if(self, statement: ast.If, rest: Sequence[ast.stmt]) -> bool:
        """If one arm always jumps, the rest belongs to the other. Says whether it was put there."""
        condition, (yes, no) = self.condition(statement.test), (statement.body, statement.orelse)
        self.locate(statement)
        if len(yes) == 1 and isinstance(yes[0], ast.Raise) and not condition.is_constant:
            self._raise(yes[0], unless=negate(self.b, condition))
            self.run(no)
            return False
        takes_rest = bool(rest) and (always_jumps(yes) or always_jumps(no))
        if takes_rest and isinstance(yes[-1], ast.Return) and self._is_ruled_out(condition, yes):
            condition = FALSE
        if takes_rest:
            yes, no = (arm if always_jumps(arm) else [*arm, *rest] for arm in (yes, no))
        last = rest[-1] if takes_rest else statement
        self.split(condition, lambda: self._arm(yes, last), lambda: self._arm(no, last), is_written=True)
        return takes_rest

    def _is_ruled_out(self, condition: Scalar, arm: Sequence[ast.stmt]) -> bool:
        """An early return for tiny arrays is left to the general code, which keeps all loops at the top."""
        b, facts = self.b, condition.when_false
        if not isinstance(condition.data, Constraints) or b.depth > b.top or has((ast.For, ast.While), arm):
            return False
        is_exact = len(facts) >= len(condition.data.dims)
        if not is_exact or any(leaf.depth for leaf in b.prover.leaves_of(*facts)):
            return False
        is_usual = all(evaluate(fact, lambda _: _LARGE_SIZE) > 0 for fact in facts)
        return is_usual and assume(b, *facts, for_function_only=True)

    def _execute(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign():
                self.run_assignment(statement)
            case ast.For():
                self.run_for(statement)
            case ast.While():
                self.run_while(statement)
            case ast.Expr(value=value):
                self.kept(value)
            case ast.Return(value=value):
                self.frame.variables[RESULT] = NONE if value is None else self.kept(value)
                self._jump(statement, SKIPS, STOPS, RETURNS)
            case ast.Break():
                self._jump(statement, SKIPS, STOPS)
            case ast.Continue():
                self._jump(statement, SKIPS)
            case ast.Raise():
                self._raise(statement, unless=FALSE)
                raise DeadPath
            case ast.Assert(test=test, msg=message):
                holds = self.condition(test)
                self.locate(statement)
                require(self.b, holds, AssertionError, self._text(message) if message else ast.unparse(test))
                if holds.data is False:
                    raise DeadPath
            case ast.FunctionDef(decorator_list=[]):
                self.frame.variables[statement.name] = self.closure(statement)
            case ast.FunctionDef():
                raise Refusal("a function that is defined inside a kernel cannot have a decorator")
            case ast.Delete(targets=targets) if all(isinstance(target, ast.Name) for target in targets):
                for target in targets:
                    self.evaluate(target)
                self.frame.variables.update(dict.fromkeys(names_assigned(*targets), Absent.UNBOUND))
            case ast.Pass():
                pass
            case _:
                raise Refusal(f"{_REFUSED.get(type(statement), 'this statement')} is not supported in a kernel")

    def _jump(self, statement: ast.stmt, *flags: str) -> None:
        self.frame.variables.update(dict.fromkeys(flags, TRUE))
        self._keep_only(self.liveness.after[statement])

    def _text(self, node: ast.expr) -> str:
        """A message is fixed when compiling, so a value in it stays the expression that gives it."""
        if isinstance(node, ast.JoinedStr):
            return "".join(map(self._text, node.values))
        if isinstance(node, ast.FormattedValue):
            return f"{{{ast.unparse(node.value)}}}"
        value = self.evaluate(node) if isinstance(node, ast.Constant | ast.Name) else None
        return value.value if isinstance(value, Static) and isinstance(value.value, str) else ast.unparse(node)

    def _raise(self, statement: ast.Raise, unless: Scalar) -> None:
        self.locate(statement)
        if statement.exc is None:
            raise Refusal("'raise' needs an exception")
        call = statement.exc if isinstance(statement.exc, ast.Call) else None
        kind = self.evaluate(call.func if call else statement.exc)
        if not (isinstance(kind, Static) and isinstance(kind.value, type) and issubclass(kind.value, BaseException)):
            raise Refusal(f"only a class of exceptions can be raised, not {describe(kind)}")
        text = ", ".join(map(self._text, call.args)) if call and call.args else "raised here"
        self.locate(statement)
        require(self.b, unless, kind.value, text)
