"""What `torch.compile(backend="loopweave")` calls, through the package's entry point."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.fx import GraphModule

from loopweave._driver.pytorch.decompositions import decompositions
from loopweave._driver.pytorch.partition import Partition
from loopweave._support.errors import LoopweaveError


def compile_graph(
    module: GraphModule, inputs: Sequence[Any], *, options: Mapping[str, Any] | None = None, mode: str | None = None
) -> Callable[..., Any]:
    """With the option `strict`, it refuses what it would otherwise leave to PyTorch. Every `mode` is the same here."""
    if unknown := sorted((options or {}).keys() - {"strict"}):
        raise LoopweaveError(f"loopweave has no option {unknown[0]!r}", hint="its one option is 'strict'")
    is_strict = bool((options or {}).get("strict"))
    if _needs_gradients(module):
        _leave("this call needs gradients, so it runs in eager", "call it under torch.inference_mode()", is_strict)
        return module.forward  # type: ignore[no-any-return]
    compiler = functools.partial(_compile_aten, is_strict=is_strict)
    return aot_autograd(fw_compiler=compiler, decompositions=decompositions())(module, inputs)  # type: ignore[no-any-return]


def _needs_gradients(module: GraphModule) -> bool:
    """A parameter's `requires_grad` means nothing where gradients are off, so this looks at what is computed."""
    values = (node.meta.get("example_value") for node in module.graph.nodes if node.op.startswith("call"))
    return any(isinstance(value, torch.Tensor) and value.grad_fn is not None for value in values)


def _leave(problem: str, hint: str, is_strict: bool) -> None:
    if is_strict:
        raise LoopweaveError(f"{problem}, which the option 'strict' forbids", hint=hint)
    warnings.warn(f"loopweave: {problem}; {hint}", stacklevel=2)


def _compile_aten(module: GraphModule, _inputs: Sequence[Any], *, is_strict: bool) -> Any:
    facts = torch._guards.TracingContext.get().fw_metadata
    unchanging = set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices)
    inputs = enumerate(module.graph.find_nodes(op="placeholder"))
    partition = Partition(module, {node for number, node in inputs if number in unchanging})
    if partition.left:
        reasons = "; ".join(f"{op} at {reason}" for op, reason in partition.left.items())
        _leave(f"PyTorch computes {', '.join(partition.left)}", reasons, is_strict)
    return make_boxed_func(partition.rewritten().forward)
