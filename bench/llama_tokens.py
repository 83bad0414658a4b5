#!/usr/bin/env python3
"""Measures a token of examples/llama with random weights, until it has arrived on the host.

On a GPU the model has the shapes of Llama 3.2 1B, and the baselines are a copy and torch.compile.
On the CPU it has those of SmolLM2 135M, and the baseline is llama.cpp: the `llama-bench` on the
PATH, for which the package `gguf` writes the same weights to a file. conda-forge's build uses no
AVX, so one that is built for the processor is a stronger baseline.
"""

import functools
import importlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import plait
from plait import Buffer, ops
from report import Group, Report, run_groups

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent / "examples/llama"), str(HERE / "peers")]
llama = importlib.import_module("llama")
Model: TypeAlias = Any  # Its class Llama.

CACHED, TIMED, CONTEXT, ROUNDS = 128, 64, 256, 3
KEYS = [
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "rope_theta",
    "rms_norm_eps",
]
LLAMA_1B: dict[str, Any] = dict(zip(KEYS, (128256, 2048, 8192, 16, 32, 8, 5e5, 1e-5), strict=True))
SMOL_135M: dict[str, Any] = dict(zip(KEYS, (49152, 576, 1536, 30, 9, 3, 1e5, 1e-5), strict=True))


def random_tensors(device: plait.Device, config: Mapping[str, Any]) -> dict[str, Buffer]:
    width, inner = config["hidden_size"], config["intermediate_size"]
    shared = width // config["num_attention_heads"] * config["num_key_value_heads"]
    shapes = {"embed_tokens": (config["vocab_size"], width), "norm": (width,)}
    for index in range(config["num_hidden_layers"]):
        own = {
            "input_layernorm": (width,),
            "self_attn.q_proj": (width, width),
            "self_attn.k_proj": (shared, width),
            "self_attn.v_proj": (shared, width),
            "self_attn.o_proj": (width, width),
            "post_attention_layernorm": (width,),
            "mlp.gate_proj": (inner, width),
            "mlp.up_proj": (inner, width),
            "mlp.down_proj": (width, inner),
        }
        shapes |= {f"layers.{index}.{name}": shape for name, shape in own.items()}
    # Each matrix has other parts of the same numbers, which is quicker than drawing them all.
    random = np.random.default_rng(0)
    pool = device.buffer_from(random.uniform(-0.03, 0.03, (1 << 10, inner + width)), "bf16")
    tensors = {}
    with device.commands() as commands:
        for name, shape in shapes.items():
            if len(shape) == 1:
                tensor = device.buffer_from(random.uniform(0.5, 1.5, shape), "bf16")
            else:
                tensor, first = device.buffer("bf16", shape), random.integers(width)
                rows = device.buffer_from(random.integers(pool.shape[0], size=shape[0]), "i32")
                ops.gather(commands, pool[:, first : first + shape[1]], 0, rows, out=tensor)
            tensors[f"model.{name}.weight"] = tensor
    return tensors


def microseconds(next_token: Callable[[], int], rewind: Callable[[], object]) -> float:
    """The mean over the TIMED tokens that follow CACHED others, in the median round."""
    means = []
    for _ in range(ROUNDS):
        rewind()
        for _ in range(CACHED):
            next_token()
        start = time.perf_counter()
        for _ in range(TIMED):
            next_token()
        means.append((time.perf_counter() - start) / TIMED)
    return statistics.median(means) * 1e6


def time_model(model: Model) -> float:
    model.step.optimize()
    return microseconds(model.next_token, lambda: model.position.write([0]))


def bytes_per_microsecond(device: plait.Device) -> float:
    """What a large copy reads and writes."""
    source, target = (device.buffer("u8", 1 << 30) for _ in range(2))
    commands = device.commands()
    for _ in range(4):
        commands.copy(source, target)
    program, times = commands.finish(), []
    for _ in range(8):
        start = time.perf_counter()
        program.submit().wait()
        times.append(time.perf_counter() - start)
    return 8 * source.size / min(times) / 1e6


def beside_copy(report: Report, device: plait.Device) -> None:
    tensors = random_tensors(device, LLAMA_1B)
    own, rate = (
        time_model(llama.Llama(LLAMA_1B, tensors, "bf16", CONTEXT)),
        bytes_per_microsecond(device),
    )
    reading = sum(2 * tensor.size for tensor in tensors.values()) / rate
    name = f"reading its weights at a copy's {rate / 1e6:.2f} TB/s"
    target = 0.7 if device.info.backend == "cuda" else 0
    report.row("a token of Llama 3.2 1B in bf16", "us", own, name, reading, target)
    for kind in llama.BLOCK_BYTES:
        quantized = time_model(llama.Llama(LLAMA_1B, tensors, kind, CONTEXT))
        report.row(f"a token of Llama 3.2 1B in {kind.upper()}", "us", quantized, "bf16", own)


def beside_torch(report: Report, device: plait.Device, tuned: bool) -> None:
    case = "a token of Llama 3.2 1B in bf16"
    name = "torch.compile" + (" with tuned products" if tuned else " with cuBLAS")
    tensors = random_tensors(device, LLAMA_1B)
    model = llama.Llama(LLAMA_1B, tensors, "bf16", CONTEXT)
    own = time_model(model)
    try:
        torch, peers = map(importlib.import_module, ("torch", "torch_llama"))
    except ImportError as error:
        return report.row_without(case, "us", own, name, error)
    with torch.no_grad():
        theirs = {key: torch.from_dlpack(tensor).clone() for key, tensor in tensors.items()}
        peer = peers.CompiledLlama(LLAMA_1B, theirs, CONTEXT, tuned)
        prompt = list(range(10))
        model.start(prompt)
        peer.position.zero_()
        for token in prompt:
            peer.token.fill_(token)
            peer.next_token()
        logits = model.logits.numpy()
        if np.abs(peer.logits.float().cpu().numpy() - logits).max() > 0.1 * np.abs(logits).max():
            raise RuntimeError("wrong result: the sides disagree")
        report.row(case, "us", own, name, microseconds(peer.next_token, peer.position.zero_), 1.5)


def write_gguf(path: Path, tensors: Mapping[str, Buffer], kind: str) -> None:
    gguf = importlib.import_module("gguf")
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_context_length(CONTEXT)
    setters = (
        writer.add_vocab_size,
        writer.add_embedding_length,
        writer.add_feed_forward_length,
        writer.add_block_count,
        writer.add_head_count,
        writer.add_head_count_kv,
        writer.add_rope_freq_base,
        writer.add_layer_norm_rms_eps,
    )
    for setter, key in zip(setters, KEYS, strict=True):
        setter(SMOL_135M[key])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, SMOL_135M["num_hidden_layers"])
    for name, tensor in tensors.items():
        theirs = names.get_name(name, try_suffixes=[".weight"])
        if len(tensor.shape) == 1:
            writer.add_tensor(theirs, tensor.numpy())
        else:
            data = llama.stack([tensor], kind).numpy().reshape(tensor.shape[0], -1)
            writer.add_tensor(theirs, data, raw_dtype=gguf.GGMLQuantizationType[kind.upper()])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def time_llama_cpp(tensors: Mapping[str, Buffer], kind: str) -> float:
    """The faster of its two forms of attention."""
    if shutil.which("llama-bench") is None:
        raise ImportError("llama-bench is not on the PATH")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.gguf")
        write_gguf(path, tensors, kind)
        threads = len(os.sched_getaffinity(0))
        options = f"-p 0 -d {CACHED} -n {TIMED} -r {ROUNDS} -t {threads} -ngl 0 -fa 0,1 -o json"
        command = ["llama-bench", "-m", str(path), *options.split()]
        runs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return float(min(statistics.median(run["samples_ns"]) for run in runs) / TIMED / 1e3)


def beside_llama_cpp(report: Report, device: plait.Device, kind: str) -> None:
    case = f"a token of SmolLM2 135M in {kind.upper()}"
    tensors = random_tensors(device, SMOL_135M)
    own = time_model(llama.Llama(SMOL_135M, tensors, kind, CONTEXT))
    try:
        report.row(case, "us", own, "llama.cpp", time_llama_cpp(tensors, kind), 1)
    except ImportError as error:
        report.row_without(case, "us", own, "llama.cpp", error)


GROUPS: dict[str, Group] = {
    "cuda/llama/copy": beside_copy,
    "cuda/llama/torch-cublas": functools.partial(beside_torch, tuned=False),
    "cuda/llama/torch-tuned": functools.partial(beside_torch, tuned=True),
    "vulkan/llama/copy": beside_copy,
}
GROUPS |= {
    f"cpu/llama/{kind}": functools.partial(beside_llama_cpp, kind=kind)
    for kind in ("f16", *llama.BLOCK_BYTES)
}

if __name__ == "__main__":
    sys.exit(run_groups(__doc__, GROUPS))
