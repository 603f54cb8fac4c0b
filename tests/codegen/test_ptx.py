"""NVIDIA's assembler and MLIR's tools on what whole models become."""

import re
import subprocess

import onnx
import pytest
from decoders import Decoder
from mlir_oracle import tool
from models import emitted
from networks import REFERENCE_MODELS, in_float16, small_cnn, small_transformer

GPUS = ["sm_75", "sm_80", "sm_90"]


def check_assembles(ptxas, tmp_path, model, gpu, precision):
    (tmp_path / "m.ptx").write_text(emitted(model, "ptx", target="cuda", gpu=gpu, precision=precision))
    command = [ptxas, "-v", f"-arch={gpu}", tmp_path / "m.ptx", "-o", tmp_path / "m.cubin"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    usage = re.findall(
        r"properties for ((?:contract|attention)\w+)\s+(\d+) bytes stack frame, (\d+) bytes spill stores", done.stderr
    )
    assert usage and [name for name, *sizes in usage if sizes != ["0", "0"]] == []


@pytest.mark.parametrize(("gpu", "precision"), [("sm_80", "fp32"), ("sm_90", "tf32")])
@pytest.mark.long
def test_ptxas_accepts_models_without_spills(ptxas, tmp_path, minilm, gpu, precision):
    for model in (minilm, small_cnn()):
        check_assembles(ptxas, tmp_path, model, gpu, precision)


@pytest.mark.reference_models
@pytest.mark.parametrize("precision", ["fp32", "tf32"])
@pytest.mark.parametrize("gpu", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", REFERENCE_MODELS)
def test_ptxas_accepts_the_reference_models(ptxas, tmp_path, reference_model, name, gpu, precision):
    check_assembles(ptxas, tmp_path, reference_model(name) / "model.onnx", gpu, precision)


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("style", ["float32", "float16"])
@pytest.mark.long
def test_ptxas_accepts_a_decoder_of_four_bits(ptxas, tmp_path, style, gpu):
    model = Decoder("gemma", 4).model()
    check_assembles(ptxas, tmp_path, in_float16(model, False) if style == "float16" else model, gpu, "fp32")


@pytest.mark.reference_models
@pytest.mark.parametrize("name", REFERENCE_MODELS)
def test_ptxas_accepts_the_reference_models_in_float16(ptxas, tmp_path, reference_model, name):
    model = in_float16(onnx.load(reference_model(name) / "model.onnx"))
    for gpu in GPUS:
        check_assembles(ptxas, tmp_path, model, gpu, "fp32")


@pytest.mark.long
def test_mlir_accepts_the_ops_of_the_tensor_cores(mlir_opt):
    text = tool(mlir_opt, emitted(Decoder("qwen", 4).model(), "nvvm", target="cuda", precision="fp16"))
    assert all(f"nvvm.{name}" in text for name in ("mma.sync", "ldmatrix", "cp.async.shared.global"))


@pytest.mark.parametrize("stage", ["affine", "gpu", "nvvm"])
@pytest.mark.sampled(1)
def test_mlir_accepts_each_stage(mlir_opt, stage):
    text = tool(mlir_opt, emitted(small_transformer(), stage, target="cuda", precision="tf32"))
    assert {"affine": "gpu.launch ", "gpu": "gpu.subgroup_reduce", "nvvm": "nvvm.shfl.sync"}[stage] in text


@pytest.mark.long
def test_the_tools_take_a_model_from_loops_to_ptx(cli, tmp_path):
    (path := tmp_path / "m.mlir").write_text(emitted(small_transformer(), "affine", target="cuda"))
    passes = "map-loops-to-gpu expand-math gpu-sink-constants gpu-kernel-outlining"
    assert cli("opt", path, *(f"--{name}" for name in passes.split()), "--convert-gpu-to-nvvm", "-o", path)[0] == 0
    status, ptx, _ = cli("translate", path, "--mlir-to-ptx")
    kernels = (
        sorted(re.findall(r"\.entry (\w+)", text)) for text in (ptx, emitted(small_transformer(), "ptx", target="cuda"))
    )
    assert status == 0 and next(kernels) == next(kernels)
