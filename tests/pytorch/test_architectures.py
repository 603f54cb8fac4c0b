"""Architectures from transformers and torchvision, at small sizes, agree with eager, and leave no op to PyTorch."""

import pytest
import torch
import torchvision
import transformers

SIZES = {
    "vocab_size": 300, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4,
    "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2,
}  # fmt: skip
DECODER = SIZES | {"num_key_value_heads": 2, "head_dim": 16}
SEQUENCES = {"vocab_size": 300, "d_model": 64, "encoder_layers": 1, "decoder_layers": 1, "pad_token_id": 0}
SEQUENCES |= {
    f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in (("ffn_dim", 96), ("attention_heads", 4))
}
PATCHES = {key: SIZES[key] for key in list(SIZES)[1:5]} | {"image_size": 32, "patch_size": 8}
TEXT = {
    **dict.fromkeys(["bert", "roberta", "electra", "albert", "deberta-v2", "mpnet", "modernbert", "gpt_neox"], SIZES),
    **dict.fromkeys(["llama", "mistral", "qwen2", "qwen3", "gemma2", "phi3"], DECODER),
    "distilbert": {"vocab_size": 300, "dim": 64, "hidden_dim": 96, "n_layers": 2, "n_heads": 4},
    "gpt2": {"vocab_size": 300, "n_embd": 64, "n_layer": 2, "n_head": 4},
    "opt": SIZES | {"ffn_dim": 96, "word_embed_proj_dim": 64},
    "bart": SEQUENCES,
    "t5": {"vocab_size": 300, "d_model": 64, "d_kv": 16, "d_ff": 96, "num_layers": 1, "num_heads": 4},
}
IMAGES = {
    **dict.fromkeys(["vit", "deit", "beit", "dinov2", "clip_vision_model"], PATCHES),
    "swin": {
        "image_size": 32,
        "patch_size": 2,
        "embed_dim": 16,
        "depths": [2, 1],
        "num_heads": [2, 2],
        "window_size": 4,
    },
    "convnext": {"hidden_sizes": [16, 24, 32, 40], "depths": [1, 1, 1, 1]},
    "resnet": {"embedding_size": 16, "hidden_sizes": [32, 64], "depths": [1, 2]},
    "segformer": {"depths": [1, 1, 1, 1]},
}
SOUNDS = {"wav2vec2": SIZES | {"conv_dim": [32] * 7, "num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 4}}
VISION = ["resnet18", "mobilenet_v3_small", "squeezenet1_1", "shufflenet_v2_x0_5", "efficientnet_b0", "mnasnet0_5"]


def assert_agrees(module, *arguments, **named):
    expected = module(*arguments, **named)
    found = torch.compile(module, backend="loopweave", options={"strict": True})(*arguments, **named)
    ours, theirs = (result if torch.is_tensor(result) else result.last_hidden_state for result in (found, expected))
    assert (ours - theirs).norm() <= 1e-4 * theirs.norm()


def seeded(name, sizes):
    return transformers.AutoModel.from_config(transformers.AutoConfig.for_model(name, **sizes)).eval()


@pytest.mark.long
@pytest.mark.parametrize("name", TEXT)
def test_text(name):
    ids, mask = torch.randint(3, 300, (2, 19)), torch.ones(2, 19, dtype=torch.int64)
    mask[1, 15:] = 0
    further = {"decoder_input_ids": ids[:, :7]} if name in ("bart", "t5") else {}
    assert_agrees(seeded(name, TEXT[name]), ids, attention_mask=mask, **further)


@pytest.mark.long
@pytest.mark.parametrize("name", IMAGES)
def test_images(name):
    assert_agrees(seeded(name, IMAGES[name]), torch.randn(2, 3, 32, 32))


@pytest.mark.long
@pytest.mark.parametrize("name", SOUNDS)
def test_sounds(name):
    assert_agrees(seeded(name, SOUNDS[name]), torch.randn(2, 4000))


@pytest.mark.long
@pytest.mark.parametrize("name", VISION)
def test_torchvision(name):
    module, images = torchvision.models.get_model(name, num_classes=10), torch.randn(2, 3, 64, 64)
    # With their first statistics, some of these would give nothing but their last bias.
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    module(torch.randn(8, 3, 64, 64))
    assert_agrees(module.eval(), images)
