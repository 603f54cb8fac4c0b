"""Finds attention that is spelled as a product, elementwise steps, a softmax and another product."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

from loopweave._graph.attention import Empty, Rules
from loopweave._graph.build.primitives import reshape
from loopweave._graph.build.tensor import Tensor, constant, iota, where
from loopweave._graph.build.views import elementwise_step, seen_through
from loopweave._graph.composites import Softmax, tensors_of
from loopweave._graph.folding import scalar_of, value_of
from loopweave._graph.nodes import FLOAT16, FLOAT32, Iota, Map, Node, Reduce
from loopweave._support.symbolic import Dim, product, provably_le

# To put this in a score's place is to add it, since the score is then lost in the rounding.
_MASKING = -1e30
_MOST_STEPS = 6


@dataclass(frozen=True)
class Scores:
    """`product * scale + bias`, with the keys that lie more than `reach` after their queries masked."""

    product: Tensor
    scale: float = 1
    bias: Tensor | None = None
    is_added_to: bool = False
    reach: Dim | None = None


def _is_product(node: Node) -> bool:
    is_plain = isinstance(node, Reduce) and (node.op, node.packing, node.dtype) == ("dot", "", FLOAT32)
    return is_plain and node.operands[0].rank == len(node.shape) + 1


def _unrounded(x: Tensor) -> Tensor:
    """What it was before any conversions between float32 and float16."""
    op, operands = elementwise_step(x)
    return _unrounded(operands[0]) if op == "cast" and {x.dtype, operands[0].dtype} == {FLOAT16, FLOAT32} else x


def _unscaled(x: Tensor) -> tuple[Tensor, float]:
    op, operands = elementwise_step(x)
    if op in ("mul", "div") and 1e-6 < (factor := scalar_of(operands[1]) or 0) < 1e6:
        return operands[0], factor if op == "mul" else 1 / factor
    return x, 1


def _reach(test: Tensor, is_open: bool) -> Dim | None:
    """If the test of positions is `is_open` just for the keys up to some distance after each query."""
    op, operands = elementwise_step(test)
    if op not in ("le", "lt") or not all(isinstance(operand.node, Iota) for operand in operands):
        return None
    keys, queries = operands if is_open else operands[::-1]
    leading = (0,) * (test.rank - 2)
    reach = queries.offset - keys.offset - ((op == "lt") == is_open)
    is_causal = (keys.strides, queries.strides) == ((*leading, 0, 1), (*leading, 1, 0))
    return reach if is_causal and provably_le(0, reach) else None


def _masked_side(operands: list[Tensor]) -> int | None:
    return next((side for side in (1, 2) if (scalar_of(operands[side]) or 0) <= _MASKING), None)


def _with_bias(scores: Scores, bias: Tensor) -> Scores | None:
    op, operands = elementwise_step(bias)
    while op == "add" and scalar_of(operands[1]) == 0:
        op, operands = elementwise_step(operands[0])
    if op == "select" and (side := _masked_side(operands)) and scalar_of(operands[3 - side]) == 0:
        reach = _reach(operands[0], side == 2)
        if reach is not None and scores.reach is None:
            return replace(scores, reach=reach)
    # Where a row is all masked, the order of two sums would show.
    if scores.is_added_to:
        return None
    bias = bias.cast(FLOAT32)
    return replace(scores, bias=bias if scores.bias is None else scores.bias + bias, is_added_to=True)


def _scores_of(x: Tensor, steps: int) -> Scores | None:
    if _is_product((x := _unrounded(x)).node):
        return Scores(x)
    (op, operands), (inner, factor) = elementwise_step(x), _unscaled(x)
    if not steps:
        return None
    if inner is not x:
        found = _scores_of(inner, steps - 1)
        return replace(found, scale=found.scale * factor) if found and found.bias is None else None
    if op == "add":
        for own, bias in (operands, operands[::-1]):
            if all(stride != 0 or size == 1 for size, stride in zip(own.shape, own.strides)) and (
                found := _scores_of(own, steps - 1)
            ):
                return _with_bias(found, bias)
    if op == "select" and (side := _masked_side(operands)) and (found := _scores_of(operands[3 - side], steps - 1)):
        if (reach := _reach(operands[0], side == 2)) is not None and found.reach is None:
            return replace(found, reach=reach)
        operands[side] = operands[side].cast(FLOAT32)
        operands[3 - side] = found.bias or constant(0, FLOAT32).broadcast(x.shape)
        return replace(found, bias=where(*operands))
    return None


def _factors_of(scores: Tensor) -> tuple[Tensor, Tensor] | None:
    """The queries and the keys, each with the leading axes, its tokens and the features."""
    found = []
    for operand in tensors_of(scores.node.operands):
        if (seen := seen_through(scores, operand.select(operand.rank - 1, 0))) is None:
            return None
        found.append(seen.restride((*seen.shape, operand.shape[-1]), (*seen.strides, operand.strides[-1])))
    tokens, keys = scores.rank - 2, scores.rank - 1
    for query, key in (found, found[::-1]):
        if query.strides[keys] == 0 and key.strides[tokens] == 0:
            return query.select(keys, 0), key.select(tokens, 0)
    return None


def _as_heads(x: Tensor) -> Tensor:
    """With the axes batch and head before its last two."""
    leading, rest = x.shape[:-2], x.shape[-2:]
    return reshape(x, [product(leading[:1]), product(leading[1:]), *rest])


def _repeats(x: Tensor) -> int:
    """For how many heads in a row it is the same, or is a copy of what is."""
    if x.rank == 5 and x.strides[2] == 0 and isinstance(x.shape[2], int):
        return x.shape[2]
    if x.rank == 4 and isinstance(x.node, Map) and x.node.op == "cast" and x.node.operands[0].rank == 5:
        count = x.node.operands[0].shape[2]
        if isinstance(count, int) and isinstance(x.shape[1], int) and x.shape[1] % count == 0:
            return count if _in_groups(x, count) is not None else 1
    return 1


def _in_groups(x: Tensor, members: int) -> Tensor | None:
    if x.rank == 5:
        return x.select(2, 0)
    batch, heads, *rest = x.shape
    split = x.restride(
        (batch, heads // members, members, *rest), (x.strides[0], x.strides[1] * members, *x.strides[1:])
    )
    op, operands = elementwise_step(split)
    is_repeated = op == "cast" and operands[0].dtype == x.dtype and operands[0].strides[2] == 0
    return operands[0].select(2, 0) if is_repeated else None


@dataclass(frozen=True)
class Match:
    """The operands and the rules of an `Attention` with the same elements."""

    operands: list[Tensor]
    rules: Rules
    is_zeroed: Tensor | None
    """For each query, whether the model drops its weights."""

    def in_place_of(self, node: Node, attended: Tensor) -> Tensor:
        result = reshape(attended.permute([0, 2, 1, 3]), node.shape)
        if self.is_zeroed is None or ((known := value_of(self.is_zeroed)) is not None and not known.any()):
            return result
        return where(self.is_zeroed, 0, result)


def match_attention(node: Node, readers: Counter[Node]) -> Match | None:
    """`node` is the last product."""
    if not _is_product(node) or not 2 <= (rank := len(node.shape)) <= 5:
        return None
    weights, value = tensors_of(node.operands)
    if weights.strides[rank - 1] != 0 or value.strides[rank - 2] != 0:
        return None
    weights, value = weights.select(rank - 1, 0), value.select(rank - 2, 0)
    empty, is_zeroed, (op, operands) = Empty.NAN, None, elementwise_step(weights := _unrounded(weights))
    if op == "select" and scalar_of(operands[1]) == 0 and elementwise_step(operands[0]) == ("ne", [operands[2]] * 2):
        empty, weights = Empty.ZEROS_FOR_NAN, operands[2]
    elif op == "select" and scalar_of(operands[1]) == 0 and operands[0].strides[-1] == 0:
        is_zeroed, weights = operands[0].slice(rank - 1, 0, 1), operands[2]
    softmax = (weights := _unrounded(weights)).node
    if not isinstance(softmax, Softmax) or softmax.axes != (len(softmax.shape) - 1,) or not weights.is_whole:
        return None
    if weights.shape[-1] != softmax.shape[-1] or readers[softmax] > (1 if empty is Empty.NAN else 3):
        return None
    whole = seen_through(weights, softmax.operands[0])
    if (
        whole is None
        or (scores := _scores_of(whole, _MOST_STEPS)) is None
        or not (factors := _factors_of(scores.product))
    ):
        return None
    (query, first), (key, second) = map(_unscaled, factors)
    value = value.permute([*range(rank - 2), rank - 1, rank - 2])
    if (members := _repeats(key)) > 1 and members == _repeats(value):
        key, value = _in_groups(key, members) or key, _in_groups(value, members) or value
    heads = [*map(_as_heads, (query, key, value))]
    (batch, count, *_), length = heads[0].shape, heads[1].shape[2]
    if not isinstance(count, int):
        return None
    limits = [iota(batch, size, 0) for size in (scores.reach or 0, length)]
    rules = Rules(
        scores.scale * first * second, scores.reach is not None, has_bias=scores.bias is not None, empty=empty
    )
    return Match([*heads, *limits, *([] if scores.bias is None else [_as_heads(scores.bias)])], rules, is_zeroed)
