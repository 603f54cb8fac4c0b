"""Random nodes of ONNX Runtime's own ops. Inputs, outputs and attributes go by the names in its schemas."""

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

from loopweave._frontend.onnx import ops  # noqa: F401
from loopweave._frontend.onnx.registry import LOWERINGS

SCHEMAS = {
    schema.name: schema
    for schema in get_all_operator_schema()
    if (schema.domain == "com.microsoft" and f"com.microsoft.{schema.name}" in LOWERINGS)
    or (not schema.domain and schema.name in LOWERINGS and not onnx.defs.has(schema.name))
}
DRAWERS = {}


def draws(*names):
    def register(function):
        DRAWERS.update(dict.fromkeys(names, function))
        return function

    return register


def defaults_of(schema):
    """The default of each attribute for which the schema states one."""
    stated = {name: onnx.AttributeProto.FromString(a._default_value) for name, a in schema.attributes.items()}
    return {name: helper.get_attribute_value(value) for name, value in stated.items() if value.type}


class Node:
    """One node with its inputs' values.

    `unspecified` marks, for some outputs, the elements that may hold anything. `unsupported` names an option that must
    be refused, though ONNX Runtime runs it.
    """

    def __init__(self, op, seed=0):
        self.op, self.schema, self.random = op, SCHEMAS[op], np.random.default_rng(seed)
        self.dtype, self.is_extreme = np.dtype(np.float32), False
        self.inputs, self.attributes, self.unspecified = {}, {}, {}
        self.unsupported = None
        self.outputs = [self.schema.outputs[0].name]
        self.constants, self.dimensions, self.spelled_defaults = set(), {}, set()

    def __repr__(self):
        shown = {
            name: x.tolist() if x.dtype.kind == "i" and x.size < 20 else f"{x.dtype}{list(x.shape)}"
            for name, x in self.inputs.items()
        }
        return f"{self.op} {self.attributes} {shown} -> {self.outputs}, with constant {sorted(self.constants)}"

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def integers(self, low, high, shape=(), dtype=np.int32):
        """Both ends are included."""
        return np.asarray(self.random.integers(low, np.add(high, 1), shape), dtype)

    def floats(self, *shape, spread=1.0):
        return np.asarray(self.random.standard_normal(shape) * spread, self.dtype)

    def activations(self, *shape):
        """Now and then they reach the end of float16's range."""
        if self.is_extreme:
            return self.random.uniform(-6e4, 6e4, shape).astype(self.dtype)
        return self.floats(*shape)

    def choose_type(self, *others):
        self.dtype = np.dtype(self.pick(np.float32, np.float32, np.float16, *others))
        self.is_extreme = self.dtype == np.float16 and self.chance(0.4)

    def maybe_set(self, name, *choices, probability=0.4):
        if self.chance(probability):
            self.attributes[name] = self.pick(*choices)
        return self.attributes.get(name)

    def maybe_give(self, name, value, probability=0.5):
        if self.chance(probability):
            self.inputs[name] = value
        return name in self.inputs

    def maybe_want(self, *names):
        self.outputs += [name for name in names if self.chance()]

    def model(self, **replaced):
        def in_order(formals, given):
            assert {formal.name for formal in formals} >= set(given)
            names = [formal.name if formal.name in given else "" for formal in formals]
            while not names[-1]:
                names.pop()
            return names

        outputs = in_order(self.schema.outputs, self.outputs)
        node = helper.make_node(
            self.op,
            in_order(self.schema.inputs, self.inputs),
            outputs,
            domain=self.schema.domain,
            **self.attributes | replaced,
        )
        inputs = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(x.dtype), self.dimensions.get(name, x.shape)
            )
            for name, x in self.feeds().items()
        ]
        results = [self._declared(name) for name in outputs if name]
        weights = [numpy_helper.from_array(self.inputs[name], name) for name in sorted(self.constants)]
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph([node], "g", inputs, results, weights)
        return helper.make_model(graph, ir_version=10, opset_imports=opsets)

    def _declared(self, name):
        # ONNX Runtime cannot infer the type of this output.
        if name == "qk":
            return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(self.dtype), None)
        return helper.make_empty_tensor_value_info(name)

    def feeds(self):
        return {name: x for name, x in self.inputs.items() if name not in self.constants}


def random_node(number, attempt=0):
    # The attention ops have the most options, so they get the most draws.
    names = [*sorted(DRAWERS), *["GroupQueryAttention"] * 5, *["MultiHeadAttention"] * 2, "Attention", "MatMulNBits"]
    node = Node(names[number % len(names)], [number, attempt])
    DRAWERS[node.op](node)
    for name, default in sorted(defaults_of(node.schema).items()):
        if name not in node.attributes and node.chance(0.3):
            node.attributes[name] = default
            node.spelled_defaults.add(name)
    node.constants = {name for name in list(node.inputs)[1:] if node.chance(0.3)}
    if node.chance():
        _name_dimensions(node)
    return node


def _name_dimensions(node):
    """Makes leading axes dynamic. Those of equal size have one name, or else each has its own."""
    shares = node.chance(0.7)
    for name, x in node.feeds().items():
        names = [f"size{size}" if shares else f"{name}{axis}" for axis, size in enumerate(x.shape)]
        node.dimensions[name] = [*names[:-1], *x.shape[-1:]] if x.ndim > 1 or node.chance() else names


@draws("Gelu", "BiasGelu", "FastGelu", "QuickGelu")
def activation(node):
    node.choose_type()
    shape = node.integers(1, 9, node.pick(1, 2, 3, 4))
    node.inputs[node.schema.inputs[0].name] = node.activations(*shape)
    if node.op == "BiasGelu":
        node.inputs["B"] = node.activations(shape[-1])
    elif node.op == "FastGelu":
        node.maybe_give("bias", node.activations(shape[-1]))
    elif node.op == "QuickGelu":
        node.maybe_set("alpha", 1.0, 0.3, -2.0, 0.0)


@draws("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def skip_normalization(node):
    node.choose_type(np.float64, ml_dtypes.bfloat16)
    shape = [*node.integers(1, 4, node.pick(1, 2, 2)), node.pick(7, 16, 33)]
    node.inputs["input"] = node.activations(*shape)
    node.inputs["skip"] = node.activations(*node.pick(shape, shape, shape[-2:], [1, *shape[-2:]]))
    node.inputs["gamma"] = node.floats(shape[-1])
    node.maybe_give("bias", node.activations(shape[-1]))
    if node.op == "SkipLayerNormalization":
        node.maybe_give("beta", node.floats(shape[-1]))
    node.maybe_set("epsilon", 1e-5, 0.5)
    node.maybe_want("mean", "inv_std_var", "input_skip_bias_sum")


@draws("SimplifiedLayerNormalization")
def simplified_normalization(node):
    node.choose_type(np.float64, ml_dtypes.bfloat16)
    shape = node.integers(1, 6, node.pick(1, 2, 3, 4))
    axis = node.maybe_set("axis", *range(-len(shape), len(shape)))
    node.inputs["X"] = node.activations(*shape)
    node.inputs["scale"] = node.floats(*shape[node.pick(-1, -1 if axis is None else axis) :])
    node.maybe_set("epsilon", 1e-6, 0.5)
    node.maybe_set("stash_type", 1, 1, 11)
    node.maybe_want("inv_std_var")


@draws("EmbedLayerNormalization")
def embedding(node):
    node.choose_type()
    batch, tokens, width = node.pick(1, 2, 3), node.pick(1, 4, 7), node.pick(7, 16)
    node.inputs["input_ids"] = node.integers(0, 10, (batch, tokens))
    node.inputs["word_embedding"] = node.activations(11, width)
    node.inputs["position_embedding"] = node.activations(9, width)
    node.inputs |= {"gamma": node.floats(width), "beta": node.floats(width)}
    if node.maybe_give("segment_ids", node.integers(0, 1, (batch, tokens))):
        node.inputs["segment_embedding"] = node.activations(2, width)
    node.maybe_give("mask", node.integers(0, node.pick(1, 2), (batch, tokens)))
    node.maybe_give("position_ids", node.integers(0, 8, (node.pick(1, batch), tokens)))
    node.maybe_set("epsilon", 1e-5, 0.5)
    node.maybe_set("mask_index_type", 0, 1)
    node.maybe_want("mask_index", "embedding_sum")


@draws("FusedMatMul")
def product(node):
    node.choose_type(np.float64)
    rows, depth, columns = node.integers(1, 9, 3)
    batch = list(node.integers(1, 3, node.pick(0, 1, 1, 2)))
    moves_batch = batch and node.chance()
    node.maybe_set("alpha", 0.5, -3.0, 0.0)
    if node.is_extreme:
        node.attributes["alpha"] = 2**-10
    for name, matrix in (("A", [rows, depth]), ("B", [depth, columns])):
        if node.maybe_set(f"trans{name}", 1, 1, 0):
            matrix.reverse()
        if moves_batch and node.maybe_set(f"transBatch{name}", 1, probability=0.7):
            shape = [matrix[0], *batch, matrix[1]]
        elif moves_batch:
            shape = [*batch, *matrix]
        else:
            shape = node.pick([*batch, *matrix], [*(node.pick(1, size) for size in batch), *matrix], matrix)
            # Before a vector, ONNX Runtime takes the shape of A as transposed, but not its elements.
            if node.chance(0.25) and not (name == "B" and node.attributes.get("transA")):
                shape = [depth]
        node.inputs[name] = node.floats(*shape, spread=300 if node.is_extreme else 1)


@draws("MatMulNBits")
def packed_product(node):
    node.choose_type()
    depth, columns, block = node.pick(16, 32, 40, 64, 77, 130), node.pick(1, 5, 16), node.pick(16, 32, 64, 128)
    node.attributes |= {"K": depth, "N": columns, "block_size": block}
    bits, blocks = node.maybe_set("bits", 2, 4, 8, probability=0.7) or 4, -(-depth // block)
    node.inputs["A"] = node.floats(*node.integers(1, 4, node.pick(0, 1, 2)), depth)
    packed = [columns, blocks, block * bits // 8]
    if node.chance(0.08):
        packed[node.pick(0, 1, 2)] = 0
    node.inputs["B"] = node.integers(0, 255, packed, np.uint8)
    node.inputs["scales"] = node.floats(*node.pick([columns, blocks], [columns * blocks]), spread=0.1)
    packed_zeros = node.integers(0, 255, (columns, -(-blocks * bits // 8)), np.uint8)
    zeros = node.pick(packed_zeros, node.floats(columns, blocks, spread=3))
    node.maybe_give("zero_points", node.pick(zeros, zeros.reshape(-1)))
    # With g_idx, ONNX Runtime takes weights of 2 bits for ones of 4, and ignores packed zero points.
    if bits != 2 and not ("zero_points" in node.inputs and zeros is packed_zeros):
        node.maybe_give("g_idx", node.integers(0, blocks - 1, node.pick(depth, blocks * block)), 0.3)
    node.maybe_give("bias", node.floats(columns))
    # Level 4 rounds the other factor, and has tests of its own.
    node.maybe_set("accuracy_level", 1, 2, 3)
    if node.maybe_set("weight_prepacked", 1, 2, probability=0.03):
        node.unsupported = "weight_prepacked"


def _rotary_tables(node, positions, pairs):
    angles = node.random.uniform(-3, 3, (positions, pairs))
    node.inputs |= {"cos_cache": np.cos(angles).astype(node.dtype), "sin_cache": np.sin(angles).astype(node.dtype)}


@draws("RotaryEmbedding")
def rotary(node):
    node.choose_type()
    batch, heads, tokens, width = node.pick(1, 2), node.pick(1, 3), node.pick(1, 2, 5), node.pick(4, 16, 24)
    node.inputs["input"] = node.activations(*node.pick([batch, heads, tokens, width], [batch, tokens, heads * width]))
    node.inputs["position_ids"] = node.integers(0, 6, node.pick((), (1,), (batch, tokens), (batch, tokens)), np.int64)
    turned = node.maybe_set("rotary_embedding_dim", 0, width, width // 2)
    node.maybe_set("num_heads", heads, probability=1 if turned else 0.4)
    _rotary_tables(node, 12, node.pick(turned or width, turned or width, width) // 2)
    node.maybe_set("interleaved", 0, 1, 1)
    node.maybe_set("is_packed_batching", 0, 1)
    node.maybe_set("scale", 1.0, 0.5, 0.0)


def _attention_bias(node, batch, heads, tokens, total):
    node.maybe_give("attention_bias", node.floats(node.pick(1, batch), node.pick(1, heads), tokens, total), 0.35)


def _mask(node, name, batch, tokens, total, *other_forms):
    """The default penalty leaves a row that is all masked three digits, so with it the first key stays open."""
    is_mild = node.maybe_set("mask_filter_value", -2.0, -7.5) is not None
    ends = node.integers(0 if is_mild else 1, total, batch)
    form = node.pick("ends", "offsets", "keys", "pairs", *other_forms)
    if form == "ends":
        mask = ends
    elif form == "starts":
        mask = np.concatenate([ends, node.integers(0, total if is_mild else 0, batch)])
    elif form == "offsets":
        mask = np.int32([*ends, *np.arange(batch + 1) * tokens, *np.arange(batch + 1) * total])
    elif form == "column":
        mask = node.integers(0, 1, (node.pick(1, batch), 1))
    else:
        mask = node.integers(0, node.pick(1, 1, 2), (batch, total) if form == "keys" else (batch, tokens, total))
        if not is_mild:
            mask[..., 0] = 1
    node.maybe_give(name, mask, 0.6)


@draws("Attention")
def projected_attention(node):
    node.choose_type()
    batch, tokens, depth = node.pick(1, 2, 3), node.pick(1, 2, 5), node.pick(6, 16)
    heads, width, past = node.pick(1, 2, 3), node.pick(4, 8), 0
    widths = [heads * width] * 3
    node.attributes["num_heads"] = heads
    node.inputs["input"] = node.floats(batch, tokens, depth)
    if node.chance(0.4):
        past = node.pick(0, 1, 4)
        node.inputs["past"] = node.floats(2, batch, heads, past, width)
        node.outputs.append("present")
    elif node.chance():
        widths[2] = heads * node.pick(3, 12)
        node.attributes["qkv_hidden_sizes"] = widths
    else:
        node.maybe_want("present")
    node.inputs["weights"] = node.floats(depth, sum(widths), spread=depth**-0.5)
    node.maybe_give("bias", node.floats(sum(widths)), 0.9)
    _mask(node, "mask_index", batch, tokens, past + tokens, "starts", "column")
    _attention_bias(node, batch, heads, tokens, past + tokens)
    node.maybe_set("scale", 0.0, 0.2, 1.0)
    node.maybe_set("unidirectional", 1)
    node.maybe_set("do_rotary", 0, 0, 1, probability=0.1)
    node.maybe_set("rotary_embedding_dim", 0, 32, probability=0.1)
    node.maybe_set("past_present_share_buffer", 0, 1, probability=0.1)
    node.maybe_give("past_sequence_length", np.int32([past]), 0.1)


@draws("MultiHeadAttention")
def multi_head_attention(node):
    node.choose_type()
    batch, heads, tokens, width = node.pick(1, 2, 4), node.pick(1, 2, 3), node.pick(1, 1, 2, 5), node.pick(4, 8)
    keys, value_width, past = node.pick(tokens, tokens, 1, 3, 7), node.pick(width, width, 6), 0
    node.attributes["num_heads"] = heads
    node.inputs["query"] = node.floats(batch, tokens, heads * width)
    # Without the presents, ONNX Runtime reads the past from the wrong place.
    if node.chance():
        past, value_width = node.pick(0, 1, 4), width
        capacity = past
        if node.maybe_give("past_sequence_length", np.int32([past]), 0.4):
            capacity += keys + node.pick(0, 3)
        beams = node.pick(1, batch, min(batch, 2))
        node.maybe_give("cache_indirection", node.integers(0, beams - 1, (batch // beams, beams, capacity)))
        node.inputs |= {name: node.floats(batch, heads, capacity, width) for name in ("past_key", "past_value")}
    elif node.maybe_give("past_sequence_length", np.int32([node.pick(0, 2)]), 0.2):
        node.maybe_give("cache_indirection", node.integers(0, batch - 1, (1, batch, keys)), 0.7)
    if "past_key" in node.inputs or node.chance(0.3):
        node.outputs += ["present_key", "present_value"]
    # In a shared buffer, ONNX Runtime leaves the place of keys that come as heads unwritten.
    is_shared = {"past_key", "past_sequence_length"} <= node.inputs.keys()
    as_heads = not is_shared and node.chance(0.25)
    for name, size in (("key", width), ("value", value_width)):
        node.inputs[name] = node.floats(*([batch, heads, keys, size] if as_heads else [batch, keys, heads * size]))
    node.maybe_give("bias", node.floats(heads * (2 * width + value_width)))
    _mask(node, "key_padding_mask", batch, tokens, past + keys)
    has_beams = is_shared and "cache_indirection" in node.inputs and tokens == 1
    mask = node.inputs.get("key_padding_mask")
    if has_beams and (keys > 1 or (mask is not None and mask.ndim != 2)):
        node.unsupported = "cache_indirection"
    # With beams, ONNX Runtime gives a row the bias of another.
    _attention_bias(node, 1 if has_beams and beams > 1 else batch, heads, tokens, past + keys)
    node.maybe_set("scale", 0.0, 0.2, 1.0)
    node.maybe_set("unidirectional", 1)
    if node.chance(0.3):
        node.outputs.append("qk")


def _lengths(node, step, batch, tokens):
    """For each row, the tokens before this step and those that it adds; then the total, and the rows of the past."""
    added = np.full(batch, tokens)
    if step == "prompt":
        if node.chance():
            added[1:] = node.integers(1, tokens, batch - 1)
        return np.zeros(batch, int), added, tokens, node.pick(0, tokens, tokens + 3)
    before = node.integers(1, 9, batch)
    total = before.max() + tokens
    if step == "chunk":
        before -= node.pick(0, 1)
        added = node.integers(before == 0, tokens, batch)
        node.inputs["query_seqlens"] = added
    return before, added, total, node.pick(before.max(), total, total + 2)


def _cache(node, shape):
    heads, width = shape[1], shape[3]
    if node.chance(0.8):
        node.inputs |= {name: node.floats(*shape) for name in ("past_key", "past_value")}
        node.maybe_set("kv_cache_bit_width", 0, probability=0.2)
        return
    bits = node.attributes["kv_cache_bit_width"] = node.pick(4, 8)
    kind = node.pick("PER_TENSOR", "PER_CHANNEL")
    for letter, name in (("k", "past_key"), ("v", "past_value")):
        node.attributes[f"{letter}_quant_type"] = kind
        scales = node.random.uniform(2, 6, [1] if kind == "PER_TENSOR" else [1, heads, 1, width]) / 2**bits
        node.inputs[f"{letter}_scale"] = np.float32(scales)
        codes = node.integers(0, 255, [*shape[:3], width * bits // 8], np.uint8)
        node.inputs[name] = codes.view(np.int8) if bits == 8 else codes


@draws("GroupQueryAttention")
def group_query_attention(node):
    node.choose_type()
    step = node.pick("prompt", "prompt", "token", "token", "tokens", "chunk")
    batch, tokens = 1 if step == "tokens" else node.pick(1, 2, 3), 1 if step == "token" else node.pick(1, 2, 3, 6)
    groups, width = node.pick(1, 2), node.pick(8, 16, 32)
    heads = groups * node.pick(1, 2, 3)
    node.attributes |= {"num_heads": heads, "kv_num_heads": groups}
    node.inputs["query"] = node.floats(batch, tokens, heads * width)
    before, added, total, held = _lengths(node, step, batch, tokens)
    ends, keys = before + added, tokens
    node.inputs["seqlens_k"] = np.int32(ends - 1)
    node.inputs["total_sequence_length"] = np.full(node.pick((), (1,)), total, np.int32)

    is_causal = step == "chunk" or node.maybe_set("causal", 0, probability=0.15) is None
    window = node.maybe_set("local_window_size", 0, 1, 2, 3, 5, 20) if is_causal else None
    slides = window and node.maybe_set("sliding_window_cache", 1)
    if slides:
        held = window + node.pick(0, 1, 3)
    elif step != "chunk" and node.chance(0.2):
        keys, held = 0, max(held, total)
    if keys and node.chance(0.25):
        node.inputs["query"] = node.floats(batch, tokens, (heads + 2 * groups) * width)
    else:
        node.inputs |= {name: node.floats(batch, keys, groups * width) for name in ("key", "value")}
    # Without the presents, ONNX Runtime does not read the past.
    if held or step != "prompt" or node.chance():
        _cache(node, [batch, groups, held, width])
    if "past_key" in node.inputs or node.chance():
        node.outputs += ["present_key", "present_value"]

    if node.maybe_set("do_rotary", 1, 1, 1, 0, probability=0.6) is not None and width > 8:
        _rotary_tables(node, 24, node.pick(8, width // 2))
        node.maybe_set("rotary_interleaved", 0, 1, 1)
        node.maybe_give("position_ids", node.integers(0, 15, (batch, tokens + node.pick(0, 0, 0, 2)), np.int64))
    else:
        node.attributes.pop("do_rotary", None)
    _attention_bias(node, batch, heads, tokens, total)
    node.maybe_give("head_sink", node.floats(heads), 0.2)
    node.maybe_set("smooth_softmax", 0, 1, 1, probability=0.2)
    node.maybe_set("scale", 0.0, 0.2, 0.5)
    node.maybe_set("softcap", 0.0, 1.5, 30.0, -1.0, probability=0.3)
    if not slides and len(node.outputs) == 3 and node.maybe_set("qk_output", 1, 2, probability=0.25):
        node.outputs.append("output_qk")
    for name in ("qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"):
        node.maybe_set(name, 1e-3, probability=0.1)
    if node.maybe_give("q_norm_weight", node.floats(width), 0.02):
        node.inputs["k_norm_weight"] = node.floats(width)

    # The schema leaves the padding of a chunk open. With a window, ONNX Runtime's own kernels disagree on a prompt's.
    if step == "chunk" or window is not None:
        is_padding = np.arange(tokens) >= added[:, None]
        node.unspecified |= {"output": is_padding[:, :, None], "output_qk": is_padding[:, None, :, None]}
    if step == "chunk" or slides:
        if slides:
            at_once = held - window + 1
            ends = ends - at_once * -(-np.maximum(ends - held, 0) // at_once)
        is_spare = np.arange(held if slides else max(held, total)) >= ends[:, None]
        node.unspecified |= dict.fromkeys(("present_key", "present_value"), is_spare[:, None, :, None])
