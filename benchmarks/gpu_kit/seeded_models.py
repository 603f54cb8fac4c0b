"""The six reference architectures at full size, with seeded weights and their batch norms folded."""

from functools import partial

import numpy as np
from onnx import TensorProto, helper, numpy_helper

TOKENS, SIDE, OPSET = 128, 224, 23


class Network:
    """Its weights fit float16, so that every precision has the same ones. A small one keeps one layer of each stage."""

    def __init__(self, dtype, batch, is_small):
        self.dtype, self.batch, self.is_small = np.dtype(dtype), batch, is_small
        self.nodes, self.weights, self.feeds, self.generator = [], {}, {}, np.random.default_rng(0)

    def random(self, *shape, scale=1.0, mean=0.0):
        values = self.generator.standard_normal(shape, np.float32) * scale + mean
        return values.astype(np.float16).astype(self.dtype)

    def op(self, kind, *inputs, **attributes):
        names = []
        for operand in inputs:
            names.append(operand if isinstance(operand, str) else f"w{len(self.weights)}")
            if not isinstance(operand, str):
                self.weights[names[-1]] = np.asarray(operand)
        self.nodes.append(helper.make_node(kind, names, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def repeats(self, count):
        return range(1 if self.is_small else count)

    def linear(self, x, depth, width):
        return self.op("Gemm", x, self.random(width, depth, scale=depth**-0.5), self.random(width, scale=0.1), transB=1)

    def norm(self, x, width):
        return self.op("LayerNormalization", x, self.random(width, scale=0.1, mean=1), self.random(width, scale=0.1))

    def conv(self, x, depth, width, taps=1, stride=1, group=1, gain=1.4):
        weights = self.random(width, depth // group, taps, taps, scale=gain * (depth // group * taps**2) ** -0.5)
        settings = {"pads": [0 if taps == stride else taps // 2] * 4, "strides": [stride] * 2, "group": group}
        return self.op("Conv", x, weights, self.random(width, scale=0.1), **settings)

    def image(self):
        self.side = 32 if self.is_small else SIDE
        self.feeds["pixels"] = self.random(self.batch, 3, self.side, self.side)
        return "pixels"

    def classify(self, x, depth):
        return self.linear(self.op("Reshape", self.op("GlobalAveragePool", x), [self.batch, depth]), depth, 1000)

    def model(self):
        kinds = {name: helper.np_dtype_to_tensor_dtype(x.dtype) for name, x in self.feeds.items()}
        inputs = [helper.make_tensor_value_info(name, kinds[name], x.shape) for name, x in self.feeds.items()]
        kind = TensorProto.FLOAT16 if self.dtype == np.float16 else TensorProto.FLOAT
        output = helper.make_tensor_value_info(self.nodes[-1].output[0], kind, None)
        weights = [numpy_helper.from_array(value, name) for name, value in self.weights.items()]
        graph = helper.make_graph(self.nodes, "seeded", inputs, [output], weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)


def layers(net, x, tokens, width, count, *, norms_first, is_causal=False):
    def attention(x):
        heads = [net.op("Reshape", net.linear(x, width, width), [net.batch, tokens, width]) for _ in range(3)]
        mixed = net.op("Attention", *heads, q_num_heads=12, kv_num_heads=12, is_causal=int(is_causal))
        return net.linear(net.op("Reshape", mixed, [-1, width]), width, width)

    def feed_forward(x):
        return net.linear(net.op("Gelu", net.linear(x, width, 4 * width)), 4 * width, width)

    x = net.op("Reshape", net.op("Add", x, net.random(tokens, width)), [-1, width])
    for _ in net.repeats(count):
        for part in (attention, feed_forward):
            x = (
                net.op("Add", x, part(net.norm(x, width)))
                if norms_first
                else net.norm(net.op("Add", x, part(x)), width)
            )
    return x


def text(net, width, count, words, is_decoder=False):
    tokens, words = (16, 1000) if net.is_small else (TOKENS, words)
    net.feeds["ids"], table = net.generator.integers(words, size=(net.batch, tokens)), net.random(words, width)
    x = layers(net, net.op("Gather", table, "ids"), tokens, width, count, norms_first=is_decoder, is_causal=is_decoder)
    return net.op("Gemm", net.norm(x, width), "w0", transB=1) if is_decoder else x


def vit(net):
    patches = net.conv(net.image(), 3, 768, 16, 16)
    tokens = (net.side // 16) ** 2
    x = net.op("Transpose", net.op("Reshape", patches, [net.batch, 768, tokens]), perm=[0, 2, 1])
    x = net.op("Concat", net.random(net.batch, 1, 768), x, axis=1)
    x = net.op("Reshape", layers(net, x, tokens + 1, 768, 12, norms_first=True), [net.batch, -1, 768])
    return net.linear(net.norm(net.op("Gather", x, 0, axis=1), 768), 768, 1000)


def resnet(net):
    x, depth = net.op("Relu", net.conv(net.image(), 3, 64, 7, 2)), 64
    x = net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for number in net.repeats(count):
            stride = 2 if width > 64 and not number else 1
            y = net.op("Relu", net.conv(net.op("Relu", net.conv(x, depth, width)), width, width, 3, stride))
            shortcut = x if number else net.conv(x, depth, 4 * width, 1, stride, gain=1)
            x, depth = net.op("Relu", net.op("Add", net.conv(y, width, 4 * width, gain=0.5), shortcut)), 4 * width
    return net.classify(x, depth)


def mobilenet(net):
    def clipped(x):
        return net.op("Clip", x, net.dtype.type(0), net.dtype.type(6))

    x, depth = clipped(net.conv(net.image(), 3, 32, 3, 2)), 32
    for width, count, stride in ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)):
        for number in net.repeats(count):
            wide = depth if width == 16 else 6 * depth
            y = x if wide == depth else clipped(net.conv(x, depth, wide))
            y = net.conv(clipped(net.conv(y, wide, wide, 3, 1 if number else stride, wide)), wide, width, gain=1)
            x, depth = net.op("Add", x, y) if number else y, width
    return net.classify(clipped(net.conv(x, depth, 1280)), 1280)


MODELS = {
    "minilm": partial(text, width=384, count=6, words=30522),
    "bert-base": partial(text, width=768, count=12, words=30522),
    "gpt2": partial(text, width=768, count=12, words=50257, is_decoder=True),
    "vit-base": vit,
    "resnet50": resnet,
    "mobilenet-v2": mobilenet,
}


def build(name, dtype, batch, is_small):
    MODELS[name](net := Network(dtype, batch, is_small))
    return net
