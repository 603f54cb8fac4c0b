"""Turns each body of a graph into what the host runs: its launches in order, and the memory between them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from loopweave._dispatch.borders import reuse_borders
from loopweave._dispatch.kernels import HostStep, Launch, plan_launches
from loopweave._dispatch.literals import load_differing_literals
from loopweave._dispatch.memory import MemoryPlan, plan_memory
from loopweave._dispatch.tile_groups import GroupLaunch, Item, form_tile_groups
from loopweave._graph.nodes import Body, Branch, CustomCall, Graph, Loop
from loopweave._runtime.signature import format_shape
from loopweave._target.cpu import Target


@dataclass(frozen=True)
class BodyPlan:
    items: Sequence[Item]
    memory: MemoryPlan


@dataclass(frozen=True)
class Dispatch:
    graph: Graph
    plans: Mapping[Body, BodyPlan]

    @property
    def custom_calls(self) -> tuple[CustomCall, ...]:
        """One for each function that they need."""
        nodes = (node for body in self.plans for node in body.nodes if isinstance(node, CustomCall))
        return tuple({node.function: node for node in nodes}.values())


def plan_dispatch(graph: Graph, cpu: Target | None) -> Dispatch:
    """Tile-and-fuse groups are formed only for a `cpu`."""
    plans, pending = {}, [graph.body]
    while pending:
        body = pending.pop()
        launches = load_differing_literals(plan_launches(body))
        items = reuse_borders(body, launches if cpu is None else form_tile_groups(body, launches, cpu))
        plans[body] = BodyPlan(items, plan_memory(body, items))
        pending += [inner for node in body.nodes if isinstance(node, Branch | Loop) for inner in node.bodies]
    return Dispatch(graph, plans)


def format_dispatch(dispatch: Dispatch) -> str:
    def lines_of(body: Body, indent: str) -> Iterator[str]:
        plan = dispatch.plans[body]
        yield from (f"{indent}arena {number}: {size} bytes" for number, size in plan.memory.sizes.items())
        for item in plan.items:
            if isinstance(item, HostStep):
                yield f"{indent}{type(item.node).__name__.lower()}  // {_one_line(item.node.origin)}"
                for inner in item.node.bodies if isinstance(item.node, Branch | Loop) else ():
                    yield from lines_of(inner, indent + "  ")
            elif isinstance(item, GroupLaunch):
                yield f"{indent}group, in tiles of {item.group.members[0][1].rows} rows"
                yield from (f"{indent}  {_describe(member)}" for member in item.members)
            else:
                yield indent + _describe(item)

    return "".join(f"{line}\n" for line in lines_of(dispatch.graph.body, ""))


def _describe(launch: Launch) -> str:
    outer, inner = (format_shape(map(launch.size, axes)) for axes in (launch.kernel.outer, launch.kernel.inner))
    nodes = ", ".join(map(_one_line, dict.fromkeys(launch.origins)))
    return f"kernel {outer} x {inner}: {' '.join(step.op for step in launch.kernel.steps)}  // {nodes}"


def _one_line(text: str) -> str:
    return json.dumps(text)[1:-1]
