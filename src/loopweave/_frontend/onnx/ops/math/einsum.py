"""Einsum, as contractions of two operands at a time."""

from __future__ import annotations

import re
from collections.abc import Sequence

from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.primitives import contract, reduce
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.tensor import Tensor
from loopweave._support.symbolic import estimate, product

Label = str | int
"""A letter, or for an axis under the ellipsis its position from the end of that."""
Term = tuple[Tensor, list[Label]]
_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


def _labels(text: str, rank: int | None, hidden: int = 0) -> list[Label]:
    """With no `rank`, the ellipsis stands for `hidden` axes."""
    if (match := _TERM.fullmatch(text)) is None:
        raise invalid(f"{text!r} is not a term of an equation")
    count = hidden * bool(match[2]) if rank is None else rank - len(match[1] + match[3])
    if count < 0 or (count and not match[2]):
        raise invalid(f"the term {text!r} does not suit an input of rank {rank}")
    return [*match[1], *range(-count, 0), *match[3]]


def _diagonal(x: Tensor, labels: Sequence[Label]) -> Term:
    distinct = list(dict.fromkeys(labels))
    for label, size in zip(labels, x.shape):
        require_equal(size, x.shape[labels.index(label)], f"the axes that are labelled {label!r} differ in size")
    strides = (sum(stride for own, stride in zip(labels, x.strides) if own == label) for label in distinct)
    return x.restride((x.shape[labels.index(label)] for label in distinct), strides), distinct


def _over(term: Term, labels: Sequence[Label]) -> Tensor:
    x, own = term
    return x.scatter_axes([*map(labels.index, own)], [x.shape[own.index(a)] if a in own else 1 for a in labels])


def _summed(term: Term, needed: set[Label]) -> Term:
    x, labels = term
    kept = [axis for axis, label in enumerate(labels) if label in needed]
    return reduce("add", x, set(range(x.rank)) - set(kept)).permute(kept), [labels[axis] for axis in kept]


def _needed(terms: Sequence[Term], result: Sequence[Label]) -> set[Label]:
    return set(result).union(*(labels for _, labels in terms))


def _merged(first: Term, second: Term, needed: set[Label]) -> Term:
    first, second = _summed(first, needed | {*second[1]}), _summed(second, needed | {*first[1]})
    every = list(dict.fromkeys([*(a for a in first[1] if a in second[1]), *first[1], *second[1]]))
    kept, inner = [a for a in every if a in needed], [a for a in every if a not in needed]
    x, y = _over(first, kept + inner), _over(second, kept + inner)
    return contract(x, y, len(inner)) if inner else x * y, kept


@lowers("Einsum")
def einsum(*operands: Tensor, equation: str) -> Tensor:
    left, arrow, right = equation.replace(" ", "").partition("->")
    if len(texts := left.split(",")) != len(operands):
        raise invalid(f"the equation {equation!r} has {len(texts)} terms, for {len(operands)} inputs")
    terms = [_diagonal(x, _labels(text, x.rank)) for x, text in zip(operands, texts)]
    hidden = max(sum(isinstance(label, int) for label in labels) for _, labels in terms)
    single = "".join(sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1))
    result = _labels(right if arrow else f"...{single}", None, hidden)
    if len(set(result)) < len(result) or not _needed(terms, []).issuperset(result):
        raise invalid(f"the result of {equation!r} repeats a label, or has one that no input has")

    def work(other: int) -> int:
        pairs = (pair for x, labels in (terms[0], terms[other]) for pair in zip(labels, x.shape))
        return estimate(product(dict(pairs).values()))

    while len(terms) > 1:
        second = terms.pop(min(range(1, len(terms)), key=work))
        terms[0] = _merged(terms[0], second, _needed(terms[1:], result))
    return _over(_summed(terms[0], set(result)), result)
