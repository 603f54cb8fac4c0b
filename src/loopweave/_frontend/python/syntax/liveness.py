"""Which variables of a function may still be read, at each of its statements."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import TypeAlias

Names: TypeAlias = frozenset[str]
Loop: TypeAlias = ast.For | ast.While
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.GeneratorExp, ast.ListComp, ast.SetComp, ast.DictComp)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Those that belong to the same scope."""
    yield node
    if not isinstance(node, (*_FUNCTIONS, *_COMPREHENSIONS)):
        for child in ast.iter_child_nodes(node):
            yield from _own_nodes(child)


def names_read(*nodes: ast.AST) -> Names:
    found = set()
    for node in (inner for root in nodes for inner in ast.walk(root)):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
            found.add(node.id)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            found.add(node.target.id)
    return frozenset(found)


def names_assigned(*nodes: ast.AST) -> Names:
    found = set()
    for node in (inner for root in nodes for inner in _own_nodes(root)):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            found.add(node.id)
        elif isinstance(node, ast.FunctionDef):
            found.add(node.name)
    return frozenset(found)


def has(kind: type | tuple[type, ...], statements: Sequence[ast.stmt]) -> bool:
    return any(isinstance(node, kind) for statement in statements for node in _own_nodes(statement))


def has_break(statements: Sequence[ast.stmt]) -> bool:
    """One that leaves the loop whose body they are."""
    for statement in statements:
        inner = (
            [*statement.body, *statement.orelse] if isinstance(statement, ast.If) else getattr(statement, "orelse", [])
        )
        if isinstance(statement, ast.Break) or has_break(inner):
            return True
    return False


def always_jumps(statements: Sequence[ast.stmt]) -> bool:
    last = statements[-1] if statements else None
    if isinstance(last, ast.If):
        return always_jumps(last.body) and always_jumps(last.orelse)
    return isinstance(last, ast.Return | ast.Break | ast.Continue)


class Liveness:
    def __init__(self, body: Sequence[ast.stmt]) -> None:
        inner = (node for statement in body for node in _own_nodes(statement) if isinstance(node, _FUNCTIONS))
        self.captured = names_read(*inner)
        """An inner function may read these at any time."""
        self.after: dict[ast.stmt, Names] = {}
        """For a jump, what is live where it leads."""
        self.at_head: dict[ast.stmt, Names] = {}
        self._reads: dict[ast.AST, Names] = {}
        self.at_entry = self._block(body, self.captured, (self.captured, self.captured))

    def reads(self, node: ast.AST) -> Names:
        if node not in self._reads:
            self._reads[node] = names_read(node)
        return self._reads[node]

    def _block(self, statements: Sequence[ast.stmt], live: Names, jumps: tuple[Names, Names]) -> Names:
        """`jumps` has what is live after a `break`, and after a `continue`."""
        for statement in reversed(statements):
            if isinstance(statement, ast.Break | ast.Continue):
                live = jumps[isinstance(statement, ast.Continue)]
            elif isinstance(statement, ast.Return | ast.Raise):
                live = self.captured
            self.after[statement] = live
            live = self._before(statement, live, jumps) | self.captured
        return live

    def _before(self, statement: ast.stmt, live: Names, jumps: tuple[Names, Names]) -> Names:
        if isinstance(statement, ast.If):
            arms = self._block(statement.body, live, jumps) | self._block(statement.orelse, live, jumps)
            return arms | self.reads(statement.test)
        if isinstance(statement, ast.For | ast.While):
            return self._loop(statement, live, jumps)
        if isinstance(statement, ast.Assign):
            live -= names_assigned(*statement.targets)
        elif isinstance(statement, ast.FunctionDef):
            live -= {statement.name}
        return live | self.reads(statement)

    def _loop(self, loop: Loop, live: Names, jumps: tuple[Names, Names]) -> Names:
        head = self._block(loop.orelse, live, jumps) | self.at_head.get(loop, frozenset())
        head |= self.reads(loop.target if isinstance(loop, ast.For) else loop.test)
        targets = names_assigned(loop.target) if isinstance(loop, ast.For) else frozenset()
        while not (needed := self._block(loop.body, head, (live, head)) - targets) <= head:
            head |= needed
        self.at_head[loop] = head
        return head | self.reads(loop.iter) if isinstance(loop, ast.For) else head
