"""The other engines. Each gives a call that runs on tensors in the GPU's memory and waits, and one for its result."""

from jobs import REHEARSES, SETTINGS
from onnx import helper


def _torch_ops(torch):
    """The seeded models' ops, as a PyTorch user would write them."""
    f = torch.nn.functional

    def attention(*heads, q_num_heads, is_causal, **_):
        split = (x.unflatten(2, (q_num_heads, -1)).transpose(1, 2) for x in heads)
        return f.scaled_dot_product_attention(*split, is_causal=bool(is_causal)).transpose(1, 2).flatten(2)

    return {
        "Add": torch.add,
        "Attention": attention,
        "Clip": torch.clamp,
        "Concat": lambda *parts, axis: torch.cat(parts, axis),
        "Conv": lambda x, w, b, pads, strides, group: f.conv2d(x, w, b, strides, pads[:2], groups=group),
        "Gather": lambda x, at, axis=0: x.select(axis, at) if isinstance(at, int) else f.embedding(at, x),
        "Gelu": f.gelu,
        "Gemm": lambda *operands, transB: f.linear(*operands),
        "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
        "LayerNormalization": lambda x, w, b: f.layer_norm(x, w.shape, w, b),
        "MaxPool": lambda x, kernel_shape, strides, pads: f.max_pool2d(x, kernel_shape, strides, pads[:2]),
        "Relu": torch.relu,
        "Reshape": torch.reshape,
        "Transpose": lambda x, perm: x.permute(perm),
    }


def _in_torch(net, precision):
    import torch

    def placed(value):
        if value.ndim == 0 or (value.ndim == 1 and value.dtype.kind == "i"):
            return value.tolist()
        tensor = torch.from_numpy(value).to("cpu" if REHEARSES else "cuda")
        # Channels last is the quicker layout on tensor cores.
        return tensor.to(memory_format=torch.channels_last) if value.ndim == 4 and precision != "fp32" else tensor

    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"
    given, ops = {name: placed(value) for name, value in (net.weights | net.feeds).items()}, _torch_ops(torch)
    steps = [
        (
            ops[node.op_type],
            [*node.input],
            {a.name: helper.get_attribute_value(a) for a in node.attribute},
            node.output[0],
        )
        for node in net.nodes
    ]

    def forward():
        values = dict(given)
        for op, inputs, attributes, output in steps:
            values[output] = op(*map(values.__getitem__, inputs), **attributes)
        return values[output]

    return torch, forward


def eager(net, precision):
    torch, forward = _in_torch(net, precision)
    wait = torch.cpu.synchronize if REHEARSES else torch.cuda.synchronize
    return lambda: (forward(), wait()), lambda: forward().cpu().numpy()


def graphs(net, precision):
    torch, forward = _in_torch(net, precision)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        forward()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = forward()
    # The closure keeps the weights alive.
    return lambda kept=forward: (graph.replay(), torch.cuda.synchronize()), lambda: result.cpu().numpy()


def onnxruntime_cuda(net, precision):
    import onnxruntime

    provider = "CUDAExecutionProvider"
    if SETTINGS["oracle"] != "ONNX Runtime" or provider not in onnxruntime.get_available_providers():
        raise LookupError(f"no ONNX Runtime with {provider} is installed")
    settings = {"use_tf32": int(precision == "tf32")}
    session = onnxruntime.InferenceSession(net.model().SerializeToString(), providers=[(provider, settings)])
    binding = session.io_binding()
    for name, value in net.feeds.items():
        binding.bind_ortvalue_input(name, onnxruntime.OrtValue.ortvalue_from_numpy(value, "cuda"))
    binding.bind_output(session.get_outputs()[0].name, "cuda")
    return lambda: session.run_with_iobinding(binding), lambda: binding.copy_outputs_to_cpu()[0]


PEERS = {"eager": eager, "graphs": graphs, "onnxruntime": onnxruntime_cuda}
