"""PyTorch's own samples for its ops, compiled with nothing left to PyTorch, give what eager does."""

import os
import random

import pytest
import torch
from torch._functorch.aot_autograd import aot_function, make_boxed_func
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

from loopweave._driver.pytorch.decompositions import decompositions
from loopweave._driver.pytorch.partition import Partition

CLAIMED = """
abs acos acosh add addcmul addmm addmv all amax amin any arange argmax argmin argsort asin asinh atan atan2 atanh
baddbmm bitwise_and bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift bitwise_xor bmm bool broadcast_to
cat ceil chunk clamp clone constant_pad_nd contiguous cos cosh cumprod cumsum diagonal div dot einsum eq erf exp exp2
expand expm1 flatten flip float floor floor_divide fmod full full_like gather ge gt index_put index_select int
isfinite isinf isnan le lerp log log10 log1p log2 log_softmax logical_and logical_not logical_or logical_xor logsumexp
lt masked_fill matmul max maximum mean min minimum mm mul mv narrow native_layer_norm ne neg permute pow prod
reciprocal remainder repeat reshape roll round rsqrt scalar_tensor scatter scatter_add select select_scatter sigmoid
sign sin sinh slice slice_scatter softmax sort split split_with_sizes sqrt squeeze stack std sub sum t tan tanh topk
transpose tril triu trunc unbind unfold unsqueeze var var_mean view where __getitem__ as_strided
"""
FUNCTIONAL = """
adaptive_avg_pool2d adaptive_avg_pool3d avg_pool1d avg_pool2d avg_pool3d batch_norm conv1d conv2d conv3d
conv_transpose1d conv_transpose2d elu embedding gelu glu group_norm hardsigmoid hardswish hardtanh instance_norm
interpolate layer_norm leaky_relu linear max_pool1d max_pool2d max_pool3d mish normalize pad pixel_shuffle prelu relu
relu6 rms_norm scaled_dot_product_attention silu softplus
"""
NAMES = {*CLAIMED.split(), *(f"nn.functional.{name}" for name in FUNCTIONAL.split())}
# With storage that the sample only partly owns, the result would depend on memory that is not its input.
UNCLAIMED_VARIANTS = {"as_strided.partial_views"}
SAMPLES = int(os.environ.get("LOOPWEAVE_SAMPLES", 4))
TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 3e-2, torch.float16: 4e-3}


def cases():
    for op in op_db:
        if op.name in NAMES and op.full_name not in UNCLAIMED_VARIANTS:
            for dtype in (torch.float32, torch.int64, torch.bool, torch.bfloat16, torch.float16):
                if op.supports_dtype(dtype, "cpu"):
                    yield pytest.param(op, dtype, id=f"{op.full_name}-{str(dtype).removeprefix('torch.')}")


def is_claimed(op, sample):
    """Not those that draw random numbers, change their weights, or pick by a mask or from a place that is data."""
    leaves = pytree.tree_leaves(sample.args)
    has_mask = any(isinstance(leaf, torch.Tensor) and leaf.dtype == torch.bool for leaf in leaves)
    if op.name in ("__getitem__", "index_put") and (has_mask or any(isinstance(leaf, bool) for leaf in leaves)):
        return False
    if op.name == "narrow" and any(map(torch.is_tensor, leaves)):
        return False
    return not sample.kwargs.get("dropout_p") and not sample.kwargs.get("max_norm")


def strictly_compiled(module, _inputs):
    partition = Partition(module, ())
    assert not partition.left
    return make_boxed_func(partition.rewritten().forward)


@pytest.mark.long
@pytest.mark.parametrize(("op", "dtype"), [*cases()])
def test_samples(op, dtype):
    samples = [sample for sample in op.sample_inputs("cpu", dtype) if is_claimed(op, sample)]
    samples = random.Random(0).sample(samples, min(len(samples), SAMPLES))
    leaves, layout = pytree.tree_flatten([(sample.input, sample.args, sample.kwargs) for sample in samples])

    def run(*tensors):
        rest = iter(tensors)
        given = pytree.tree_unflatten([next(rest) if torch.is_tensor(leaf) else leaf for leaf in leaves], layout)
        return [op.op(first, *others, **named) for first, others, named in given]

    def tensors():
        return [leaf.clone() for leaf in leaves if torch.is_tensor(leaf)]

    found = aot_function(run, strictly_compiled, decompositions=decompositions())(*tensors())
    for sample, ours, theirs in zip(samples, found, run(*tensors()), strict=True):
        if op.name in ("topk", "sort", "argsort") and not sample.kwargs.get("stable"):
            ours, theirs = sorted_values(sample, ours), sorted_values(sample, theirs)
        for own, other in zip(pytree.tree_leaves(ours), pytree.tree_leaves(theirs), strict=True):
            tolerance = TOLERANCES.get(dtype, 1e-4) if other.is_floating_point() else 0
            scale = other.double().nan_to_num(0, 0, 0).abs().max().item() if other.numel() and tolerance else 0
            # Eager rounds to 16 bits between steps that are one here, so the error goes by the largest result.
            least = tolerance * (max(scale, 1) if dtype.itemsize == 2 else 1)
            torch.testing.assert_close(
                own,
                other,
                rtol=tolerance,
                atol=least,
                equal_nan=True,
                msg=lambda text, sample=sample: f"{sample}: {text}",
            )


def sorted_values(sample, result):
    """Equal values may come in any order, so their positions are not compared."""
    if torch.is_tensor(result):
        return sample.input.gather(sample.kwargs.get("dim", sample.args[0] if sample.args else -1), result)
    return result[0]
