"""What ops demand of ranks, element types and attributes' values, beyond what their signatures can say.

ONNX's schemas state these only in prose. An op is listed where its lowering relies on the demand.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import onnx

from loopweave._frontend.onnx.validation import malformed, name_input
from loopweave._frontend.onnx.values import Value
from loopweave._graph.build.scope import MAX_RANK, require_equal
from loopweave._graph.build.tensor import Tensor

Inputs = Mapping[int, Tensor]
Attributes = Mapping[str, Any]

_FLOATS, _INTEGERS, _BITS = "f", "iu", "biu"


@dataclass(frozen=True)
class Contract:
    ranks: Mapping[int, Sequence[int]] = field(default_factory=dict)
    """Those allowed, by the position of the input."""
    kinds: Mapping[int, str] = field(default_factory=dict)
    """NumPy's letters for the element types allowed, by the position of the input."""
    single: Sequence[int] = ()
    """The inputs that hold one element, at any rank."""
    positive: Sequence[str] = ()
    relation: Callable[[Inputs, Attributes], None] | None = None
    """Checks what ties several inputs or attributes together."""


def _at_least(rank: int) -> range:
    return range(rank, MAX_RANK + 1)


def _scales_suit_the_axes(inputs: Inputs, attributes: Attributes) -> None:
    if inputs[0].dtype.kind == "b" and attributes.get("mode", "nearest") != "nearest":
        raise malformed("booleans cannot be interpolated")
    count = len(attributes["axes"]) if "axes" in attributes else inputs[0].rank
    # The sizes come last, or else the scales, in each version of the op. Upsample once had them as an attribute.
    lengths = [tensor.size for position, tensor in inputs.items() if position and tensor.size != 0]
    found = lengths[-1] if lengths else len(attributes.get("scales", ()))
    if isinstance(found, int) and found != count and "height_scale" not in attributes:
        raise malformed(f"it has {found} scales or sizes for {count} axes")
    is_cropped = attributes.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    if is_cropped and 1 in inputs and isinstance(ends := inputs[1].size, int) and ends < 2 * count:
        raise malformed(f"'roi' has {ends} numbers for {count} axes")


def _blocks_have_the_rank(inputs: Inputs, attributes: Attributes) -> None:
    for position in (1, 2):
        parameter = inputs.get(position)
        is_blocked = attributes.get("block_size") and parameter is not None and parameter.size != 1
        if is_blocked and inputs[position].rank != inputs[0].rank:
            raise malformed(f"with blocks, input {position} must have the rank of input 0")


def _has_three_parts(inputs: Inputs, _: Attributes) -> None:
    given = [inputs[position] for position in range(3) if position in inputs]
    count = len(given) - 1 + given[-1].shape[3] if given[-1].rank == 5 else len(given)
    if (isinstance(count, int) and count != 3) or any(part.rank == 5 for part in given[:-1]):
        raise malformed("its inputs do not hold one query, one key and one value")


def _rotary_heads_are_known(inputs: Inputs, attributes: Attributes) -> None:
    if (width := attributes.get("rotary_embedding_dim", 0)) < 0:
        raise malformed("'rotary_embedding_dim' is negative")
    if width and inputs[0].rank == 3 and attributes.get("num_heads", 0) < 1:
        raise malformed("'rotary_embedding_dim' needs a positive 'num_heads'")
    if inputs[2].shape[1] == 0:
        raise malformed("its tables are empty")


_RECURRENT = Contract({0: [3], 1: [3], 2: [3], 3: [2], 5: [3], 6: [3]})
_BLOCKS = Contract({0: [4]}, positive=["blocksize"])
_POSITIONED = Contract(kinds={1: _INTEGERS}, single=[1])
_QUANTIZED = Contract(relation=_blocks_have_the_rank)
_RESIZED = Contract(relation=_scales_suit_the_axes)
_CONTRACTS = {
    "BatchNormalization": Contract({0: _at_least(1)}),
    "BitwiseNot": Contract(kinds={0: _BITS}),
    "Col2Im": Contract({0: [3]}),
    "CumProd": Contract(single=[1]),
    "CumSum": Contract(single=[1]),
    "DFT": Contract(single=[1, 2]),
    "DeformConv": Contract({0: _at_least(3), 1: _at_least(3)}, positive=["group", "offset_group"]),
    "DepthToSpace": _BLOCKS,
    "DequantizeLinear": _QUANTIZED,
    "Det": Contract({0: _at_least(2)}),
    "EyeLike": Contract({0: [2]}),
    "GRU": _RECURRENT,
    "GatherND": Contract({1: _at_least(1)}),
    "GlobalLpPool": Contract(positive=["p"]),
    "GridSample": Contract({0: _at_least(3), 1: _at_least(3)}),
    "GroupNormalization": Contract({0: _at_least(2)}, positive=["num_groups"]),
    "IsInf": Contract(kinds={0: _FLOATS}),
    "LRN": Contract({0: _at_least(2)}),
    "LSTM": _RECURRENT,
    "LpPool": Contract(positive=["p"]),
    "MaxRoiPool": Contract({0: [4], 1: [2]}, {0: _FLOATS}),
    "MaxUnpool": Contract({0: _at_least(3)}),
    "MelWeightMatrix": Contract(single=[0, 1]),
    "Multinomial": Contract({0: [2]}),
    "Not": Contract(kinds={0: _BITS}),
    "OneHot": Contract(single=[1]),
    "QLinearConv": Contract(single=[1, 2, 6, 7]),
    "QuantizeLinear": _QUANTIZED,
    "RNN": _RECURRENT,
    "Resize": _RESIZED,
    "RoiAlign": Contract({0: [4], 1: [2]}),
    "STFT": Contract({0: [2, 3], 2: [1]}, single=[1, 3]),
    "ScatterND": Contract({1: _at_least(1)}),
    "SequenceAt": _POSITIONED,
    "SequenceErase": _POSITIONED,
    "SequenceInsert": Contract(kinds={2: _INTEGERS}, single=[2]),
    "Slice": Contract(kinds={4: _INTEGERS}),
    "SpaceToDepth": _BLOCKS,
    "SplitToSequence": Contract(kinds={1: _INTEGERS}),
    "TopK": Contract(single=[1]),
    "Trilu": Contract({0: _at_least(2)}),
    "Upsample": _RESIZED,
    "Crop": Contract({0: [4]}),
    "ImageScaler": Contract({0: [4]}, {0: _FLOATS}),
    "com.microsoft.BiasSplitGelu": Contract({0: _at_least(1)}),
    "com.microsoft.CausalConvWithState": Contract({0: _at_least(3), 1: [3]}, positive=["dilation"]),
    "com.microsoft.DecoderMaskedMultiHeadAttention": Contract(
        {0: [3], 1: [3, 4], 2: [3, 4], 3: [2], 5: [4], 6: [4], 9: [3]}, single=[7], positive=["num_heads"]
    ),
    "com.microsoft.GatedRMSNorm": Contract({0: _at_least(1), 1: [1]}),
    "com.microsoft.LinearAttention": Contract(
        {0: [3], 1: [3], 2: [3], 3: [4], 4: [3], 5: [3]}, positive=["q_num_heads", "kv_num_heads"]
    ),
    "com.microsoft.QMoE": Contract(
        {0: [2, 3], 1: [2], 2: [3], 3: [2, 3], 4: [2], 5: [3], 6: [2, 3], 7: [2], 11: [2, 3], 12: [2, 3], 14: [2]},
        positive=["k"],
    ),
    "com.microsoft.CDist": Contract({0: [2], 1: [2]}),
    "com.microsoft.CropAndResize": Contract({0: [4], 1: [2], 2: [1]}, {0: _FLOATS, 1: _FLOATS}),
    "com.microsoft.DynamicQuantizeLSTM": Contract({**_RECURRENT.ranks, **dict.fromkeys(range(8, 12), (1, 2))}),
    "com.microsoft.GatherND": Contract({1: _at_least(1)}),
    "com.microsoft.GridSample": Contract({0: [4], 1: [4]}),
    "com.microsoft.GroupNorm": Contract(positive=["groups"]),
    "com.microsoft.Inverse": Contract({0: _at_least(2)}, {0: _FLOATS}),
    "com.microsoft.MatMulBnb4": Contract(positive=["K", "N", "block_size"]),
    "com.microsoft.MaxpoolWithMask": Contract(kinds={0: _FLOATS}),
    "com.microsoft.MoE": Contract({0: [2, 3], 1: [2], 2: [3], 3: [2], 4: [3], 5: [2]}, positive=["k"]),
    "com.microsoft.NGramRepeatBlock": Contract({0: [2], 1: [2]}, {0: "i", 1: _FLOATS}, positive=["ngram_size"]),
    "com.microsoft.NhwcConv": Contract({0: _at_least(3), 1: _at_least(3)}),
    "com.microsoft.QAttention": Contract({0: [3], 1: [2], 8: [5]}, single=[3, 6], positive=["num_heads"]),
    "com.microsoft.QEmbedLayerNormalization": Contract({0: [2], 2: [2], 3: [2], 4: [2], 7: [2]}),
    "com.microsoft.QGemm": Contract({0: [2], 3: [2]}),
    "com.microsoft.QLinearConv": Contract(single=[1, 2, 6, 7]),
    "com.microsoft.SkipGroupNorm": Contract({0: [4], 3: [2, 4]}, positive=["groups"]),
    "com.microsoft.Trilu": Contract({0: _at_least(2)}),
    "com.microsoft.UnfoldTensor": Contract(positive=["size", "step"]),
    "com.microsoft.Attention": Contract({0: [3], 1: [2], 4: [5]}, positive=["num_heads"]),
    "com.microsoft.EmbedLayerNormalization": Contract({0: [2], 2: [2], 3: [2], 4: [2], 7: [2]}),
    "com.microsoft.FusedMatMul": Contract({0: _at_least(1), 1: _at_least(1)}),
    "com.microsoft.GroupQueryAttention": Contract(
        {0: [3], 1: [3], 2: [3], 3: [4], 4: [4], 7: [2], 8: [2]}, single=[6], positive=["num_heads", "kv_num_heads"]
    ),
    "com.microsoft.MatMulNBits": Contract(positive=["block_size"]),
    "com.microsoft.MultiHeadAttention": Contract(
        {0: [3, 4, 5], 1: [3, 4, 5], 2: [3, 4], 6: [4], 7: [4]}, positive=["num_heads"], relation=_has_three_parts
    ),
    "com.microsoft.RotaryEmbedding": Contract({0: [3, 4], 2: [2], 3: [2]}, relation=_rotary_heads_are_known),
}


def check_contract(
    op: str, schema: onnx.defs.OpSchema | None, operands: Sequence[Value | None], attributes: Attributes
) -> None:
    """For a node that suits its lowering's signature."""
    if (contract := _CONTRACTS.get(op)) is None:
        return
    inputs = {position: value for position, value in enumerate(operands) if isinstance(value, Tensor)}
    for position, tensor in inputs.items():
        if tensor.rank not in (ranks := contract.ranks.get(position, [tensor.rank])):
            wanted = f"at least {ranks[0]}" if isinstance(ranks, range) else " or ".join(map(str, ranks))
            raise malformed(f"{name_input(schema, position)} has rank {tensor.rank}, not {wanted}")
        if position in contract.kinds and tensor.dtype.kind not in contract.kinds[position]:
            raise malformed(f"{name_input(schema, position)} cannot be of type {tensor.dtype}")
        if position in contract.single:
            problem = f"{name_input(schema, position)} has {tensor.size} elements, not one"
            require_equal(tensor.size, 1, f"the node is malformed: {problem}")
    for name in contract.positive:
        if attributes.get(name, 1) < 1:
            raise malformed(f"{name!r} is {attributes[name]}, and must be positive")
    if contract.relation is not None:
        contract.relation(inputs, attributes)
