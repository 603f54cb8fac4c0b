"""Small seeded decoders, with the graphs and the folders that ONNX Runtime's builder and Optimum write."""

import json

import numpy as np
import onnx
from models import model_of, normal

WORDS, WIDTH, HEADS, GROUPS, HEAD, LAYERS, CONTEXT = 262, 64, 4, 2, 32, 2, 700
TEMPLATE = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}{{ eos_token }}{% endfor %}<|assistant|>"


class Decoder:
    """The styles differ as the models do: Qwen has biases and norms of its heads, Gemma has caps, a window and GELU,
    and Phi merges projections and turns only a part of each head. The style `spelled` has Optimum's attention.
    """

    def __init__(self, style, bits=0):
        self.style, self.bits, self.nodes, self.weights = style, bits, [], {}
        half = HEAD // (4 if style == "phi" else 2)
        angles = np.outer(np.arange(CONTEXT), 100.0 ** -np.linspace(0, 1, half)).astype(np.float32)
        self.cos, self.sin = self.constant(np.cos(angles)), self.constant(np.sin(angles))

    def constant(self, value):
        self.weights[name := f"w{len(self.weights)}"] = value
        return name

    def random(self, *shape, scale=1.0):
        return normal(*shape, seed=len(self.weights)) * np.float32(scale)

    def op(self, op, *inputs, outputs=1, names=(), **attributes):
        operands = [x or '""' if isinstance(x, str) else self.constant(x) for x in inputs]
        results = [*(f"t{len(self.nodes)}_{n}" for n in range(outputs)), *names]
        listed = ", ".join(f"{name}={json.dumps(value)}" for name, value in attributes.items())
        quoted = ", ".join(f'"{name}"' if "." in name else name for name in operands)
        self.nodes.append(f"{json.dumps(results)[1:-1]} = {op}{f'<{listed}>' if listed else ''}({quoted})")
        return results[0] if outputs <= 1 else results[:outputs]

    def project(self, x, depth, width):
        if not self.bits:
            return self.op("MatMul", x, self.random(depth, width, scale=depth**-0.5))
        codes = np.random.default_rng(len(self.weights)).integers(0, 256, (width, depth // 32, 4 * self.bits), np.uint8)
        scales = self.random(width, depth // 32, scale=3 * depth**-0.5 / 2**self.bits)
        return self.op("com.microsoft.MatMulNBits", x, codes, scales, K=depth, N=width, bits=self.bits, block_size=32)

    def norm(self, x, width=WIDTH):
        return self.op("SimplifiedLayerNormalization", x, 1 + self.random(width, scale=0.1), epsilon=1e-6)

    def heads(self, x):
        return self.op("Reshape", x, np.int64([0, 0, -1, HEAD]))

    def attention(self, x, layer):
        pasts, presents = (
            [f"{stem}.{layer}.{part}" for part in ("key", "value")] for stem in ("past_key_values", "present")
        )
        if self.style == "phi":
            parts = [self.project(x, WIDTH, (HEADS + 2 * GROUPS) * HEAD), "", ""]
        else:
            parts = [self.project(x, WIDTH, count * HEAD) for count in (HEADS, GROUPS, GROUPS)]
        if self.style == "spelled":
            return self.spelled(*parts, pasts, presents)
        if self.style == "qwen":
            parts = [self.op("Add", x, self.random(n * HEAD)) for x, n in zip(parts, (HEADS, GROUPS, GROUPS))]
            parts[:2] = (self.op("Reshape", self.norm(self.heads(x), HEAD), np.int64([0, 0, -1])) for x in parts[:2])
        options = (
            {"softcap": 3.0, "local_window_size": 40 if layer else -1, "scale": 0.2} if self.style == "gemma" else {}
        )
        lengths = self.op("Sub", self.op("ReduceSum", "attention_mask", np.int64([1]), keepdims=0), np.int64(1))
        total = self.op("Gather", self.op("Shape", "attention_mask"), np.int64(1))
        operands = *parts, *pasts, self.op("Cast", lengths, to=6), self.op("Cast", total, to=6), self.cos, self.sin
        options |= {"num_heads": HEADS, "kv_num_heads": GROUPS, "do_rotary": 1}
        return self.op("com.microsoft.GroupQueryAttention", *operands, names=presents, **options)

    def spelled(self, query, key, value, pasts, presents):
        query, key, value = (self.op("Transpose", self.heads(x), perm=[0, 2, 1, 3]) for x in (query, key, value))
        query, key = (self.op("RotaryEmbedding", x, self.cos, self.sin, "position_ids") for x in (query, key))
        repeated = []
        for past, new, present in zip(pasts, (key, value), presents):
            whole = self.op(
                "Unsqueeze", self.op("Concat", past, new, outputs=0, names=[present], axis=2), np.int64([2])
            )
            copies = self.op("Expand", whole, np.int64([1, 1, HEADS // GROUPS, 1, 1]))
            repeated.append(self.op("Reshape", copies, np.int64([0, HEADS, -1, HEAD])))
        scores = self.op("MatMul", query, self.op("Transpose", repeated[0], perm=[0, 1, 3, 2]))
        places = self.op("Sub", self.op("CumSum", "attention_mask", np.int64(1)), np.int64(1))
        keys, queries = (
            self.op("Unsqueeze", places, np.int64([1, 2])),
            self.op("Unsqueeze", "position_ids", np.int64([1, 3])),
        )
        mask = self.op("Where", self.op("Greater", keys, queries), np.finfo(np.float32).min, np.float32(0))
        weights = self.op("Softmax", self.op("Add", self.op("Mul", scores, np.float32(HEAD**-0.5)), mask))
        mixed = self.op("Transpose", self.op("MatMul", weights, repeated[1]), perm=[0, 2, 1, 3])
        return self.op("Reshape", mixed, np.int64([0, 0, -1]))

    def feed_forward(self, x):
        if self.style == "phi":
            gate, up = self.op("Split", self.project(x, WIDTH, 192), outputs=2, axis=-1, num_outputs=2)
        else:
            gate, up = (self.project(x, WIDTH, 96) for _ in range(2))
        gate = (
            self.op("com.microsoft.FastGelu", gate)
            if self.style == "gemma"
            else self.op("Mul", gate, self.op("Sigmoid", gate))
        )
        return self.project(self.op("Mul", gate, up), 96, WIDTH)

    def model(self):
        x = self.op("Gather", self.random(WORDS, WIDTH), "input_ids")
        for layer in range(LAYERS):
            mixed = self.project(self.attention(self.norm(x), layer), HEADS * HEAD, WIDTH)
            x = self.op("Add", x, self.norm(mixed) if self.style == "gemma" else mixed)
            x = self.op("Add", x, self.feed_forward(self.norm(x)))
        logits = self.project(self.norm(x), WIDTH, WORDS)
        logits = self.op("Tanh", self.op("Div", logits, np.float32(4))) if self.style == "gemma" else logits
        self.op("Mul", logits, np.float32(4), outputs=0, names=["logits"])
        names = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]
        inputs = ["int64[b,t] input_ids", "int64[b,total] attention_mask"]
        inputs += ["int64[b,t] position_ids"] if self.style == "spelled" else []
        inputs += [
            f'float[b,{GROUPS},held,{HEAD if self.style == "spelled" else "d"}] "past_key_values.{n}"' for n in names
        ]
        outputs = " ".join(["logits", *(f"present.{name}" for name in names)])
        return model_of(", ".join(inputs), outputs, "\n".join(self.nodes), opset=23, **self.weights)


def write_folder(path, style, bits=0):
    """Its tokenizer has a token for each byte, and no merges."""
    path.mkdir(exist_ok=True)
    onnx.save(Decoder(style, bits).model(), path / "model.onnx")
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = iter(range(256, 512))
    vocabulary = {chr(byte if byte in printable else next(others)): byte for byte in range(256)}
    marks = ["<|end|>", "<|user|>", "<|assistant|>", "<|system|>"]
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    by_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    added = [{"id": 256 + n, "content": mark, "special": True, **flags} for n, mark in enumerate(marks)]
    model = {"type": "BPE", "vocab": vocabulary, "merges": []}
    sizes = {"num_attention_heads": HEADS, "num_key_value_heads": GROUPS}
    files = {
        "tokenizer": {
            "version": "1.0",
            "added_tokens": added,
            "pre_tokenizer": by_bytes,
            "decoder": by_bytes,
            "model": model,
        },
        "tokenizer_config": {"eos_token": marks[0], "chat_template": TEMPLATE},
    }
    if style == "spelled":
        files["config"] = {"max_position_embeddings": CONTEXT, "eos_token_id": 256, "head_dim": HEAD, **sizes}
    else:
        decoder = {"filename": "model.onnx", "head_size": HEAD, **sizes}
        files["genai_config"] = {"model": {"context_length": CONTEXT, "eos_token_id": [256], "decoder": decoder}}
    for name, settings in files.items():
        (path / f"{name}.json").write_text(json.dumps(settings))
    return path


def feeds_for_step(model, tokens, pasts):
    """`pasts` is None for the first step."""
    tokens = np.atleast_2d(np.int64(tokens))
    names = [value.name for value in model.graph.input if value.name.startswith("past")]
    pasts = pasts or [np.zeros((len(tokens), GROUPS, 0, HEAD), np.float32)] * len(names)
    held, (batch, count) = pasts[0].shape[2], tokens.shape
    feeds = {"input_ids": tokens, "attention_mask": np.ones((batch, held + count), np.int64), **dict(zip(names, pasts))}
    if any(value.name == "position_ids" for value in model.graph.input):
        feeds["position_ids"] = np.tile(np.arange(held, held + count), (batch, 1))
    return feeds
