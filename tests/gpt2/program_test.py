"""plait-gpt2 as a user runs it, on tiny model folders that are written here."""

import json
import shutil
import struct
import subprocess
import tempfile
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

END = 257  # After the 256 bytes and one merge, "ab".
WIDTH, CONTEXT = 264, 12
Header = dict[str, Any]


def spellings() -> list[str]:
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    return [chr(byte if byte in printable else 256 + others.index(byte)) for byte in range(256)]


VOCABULARY = {token: i for i, token in enumerate([*spellings(), "ab", "<|endoftext|>"])}


def reciting(script: list[int]) -> dict[str, Any]:
    """Weights that predict script[i] at position i, whatever the text is."""
    shapes = {"attn.c_attn": (WIDTH, 3 * WIDTH), "attn.c_proj": (WIDTH, WIDTH)}
    shapes |= {"mlp.c_fc": (WIDTH, 8), "mlp.c_proj": (8, WIDTH)}
    tensors = {"wte.weight": np.eye(END + 1, WIDTH), "wpe.weight": np.zeros((CONTEXT, WIDTH))}
    tensors["wpe.weight"][range(len(script)), script] = 4
    for name, shape in shapes.items():
        tensors |= {f"h.0.{name}.weight": np.zeros(shape), f"h.0.{name}.bias": np.zeros(shape[1])}
    for name in ("h.0.ln_1", "h.0.ln_2", "ln_f"):
        tensors |= {f"{name}.weight": np.ones(WIDTH), f"{name}.bias": np.zeros(WIDTH)}
    return tensors


class Program(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.write_config()
        self.write("vocab.json", json.dumps(VOCABULARY))
        self.write("merges.txt", "#version: 0.2\r\na b\r\n")
        self.write_weights()

    def write(self, name: str, content: str | bytes) -> None:
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def write_config(self, **changes: object) -> None:
        config: Header = {"vocab_size": END + 1, "n_positions": CONTEXT, "n_embd": WIDTH}
        config |= {
            "n_inner": 8,
            "n_head": 2,
            "n_layer": 1,
            "bos_token_id": END,
            "eos_token_id": END,
        }
        self.write("config.json", json.dumps(config | changes))

    def write_weights(
        self,
        script: bytes | list[int] = b"0123456789AB",
        dtype: str = "F32",
        prefix: str = "",
        remainder: int = 0,
        edit: Callable[[Header], object] = id,
    ) -> None:
        header: Header = {"__metadata__": {"format": "pt"}}
        data = b""
        for name, tensor in reciting(list(script)).items():
            values = tensor.astype("<f2" if dtype == "F16" else "<f4")
            raw = (values.view("<u2")[..., 1::2] if dtype == "BF16" else values).tobytes()
            offsets = [len(data), len(data) + len(raw)]
            header[prefix + name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": offsets}
            data += raw
        edit(header)
        text = json.dumps(header).encode()
        text += b" " * ((remainder - len(text)) % 8)
        self.write("model.safetensors", struct.pack("<Q", len(text)) + text + data)

    def start(self, prompt: str | bytes, *options: str) -> subprocess.CompletedProcess[bytes]:
        command: list[str | bytes] = ["plait-gpt2", "--device", "cpu", "--model", str(self.folder)]
        command += ["--prompt", prompt, *options]
        return subprocess.run(command, capture_output=True, check=False, timeout=300)

    def expect(self, text: str, prompt: str, *options: str, note: str = "") -> None:
        result = self.start(prompt, *options)
        self.assertEqual((result.returncode, result.stdout.decode()), (0, text + "\n"), result)
        self.assertIn(note, result.stderr.decode())

    def refused(self, reason: str, prompt: str | bytes = "x", *options: str) -> None:
        result = self.start(prompt, *options)
        self.assertEqual((result.returncode, result.stdout), (1, b""), result)
        self.assertIn(reason, result.stderr.decode(errors="replace"))

    def test_prints_the_prompt_and_as_many_tokens_as_asked(self) -> None:
        self.expect("xy123", "xy", "--tokens", "3", note="2 + 3 tokens")
        self.expect("xy123", "xy", "--tokens=3", "--precision", "f16")
        self.expect("abab1", "abab", "--tokens", "1")
        self.expect("--help", "--help", "--tokens", "0")

    def test_an_empty_prompt_starts_a_text(self) -> None:
        self.expect("012", "", "--tokens", "3", note="1 + 3 tokens")

    def test_stops_at_the_end_of_text(self) -> None:
        self.write_weights([*b"hi", END, *b"no"])
        self.expect("xhi", "x", note="the model ended the text")

    def test_stops_when_the_context_is_full(self) -> None:
        self.expect("x0123456789AB", "x", note="the context of 12 tokens is full")
        self.expect("x" * 12 + "B", "x" * 12)
        self.refused("13 tokens, and the model's context holds 12", "x" * 13)

    def test_prints_only_whole_characters(self) -> None:
        self.write_weights("\U0001f600".encode() + b"\xff\xe2\x82!")
        self.expect("x\U0001f600\ufffd\ufffd!", "x", "--tokens", "8")
        self.expect("x\ufffd", "x", "--tokens", "3")

    def test_samples_repeatably(self) -> None:
        hot = ("--temperature", "100", "--tokens", "8")
        first, again, other = (self.start("x", *hot, "--seed", seed).stdout for seed in "112")
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)
        self.expect("x01234567", "x", *hot, "--top-k", "1")

    def test_reads_any_alignment_type_and_prefix(self) -> None:
        for remainder in range(8):
            for dtype in ("F32", "F16", "BF16"):
                prefix = "transformer." if remainder % 3 else ""
                self.write_weights(dtype=dtype, prefix=prefix, remainder=remainder)
                self.expect("x012", "x", "--tokens", "3")

    def test_reads_tokenizer_json(self) -> None:
        (self.folder / "vocab.json").unlink()
        file: Header = {"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False}}
        file["added_tokens"] = [{"id": END, "content": "<end>"}]
        for merge in ("a b", ["a", "b"]):
            file["model"] = {"vocab": VOCABULARY, "merges": [merge]}
            self.write("tokenizer.json", json.dumps(file))
            self.expect("ab<end>1", "ab<end>", "--tokens", "1")
        file["pre_tokenizer"]["add_prefix_space"] = True
        self.write("tokenizer.json", json.dumps(file))
        self.refused("tokenizer.json: only models whose 'add_prefix_space' is false")

    def test_refuses_bad_arguments(self) -> None:
        self.refused("not valid UTF-8 at byte 2", b"ok\xc3")
        self.refused("not valid UTF-8 at byte 0", b"\xed\xa0\x80")
        for count in ("-1", "3x", "", "99999999999"):
            self.refused("--tokens takes a number", "x", "--tokens", count)
        self.refused("--temperature takes a number", "x", "--temperature", "nan")
        self.refused("f32 or f16", "x", "--precision", "f64")
        self.refused("in quotes", "two", "words")
        self.refused("--colour", "x", "--colour")
        self.refused("abacus", "x", "--device", "abacus")
        self.refused("is not a folder", "x", "--model", str(self.folder / "none"))

    def test_names_a_missing_or_damaged_file(self) -> None:
        for name in ("config.json", "vocab.json", "merges.txt", "model.safetensors"):
            whole = (self.folder / name).read_bytes()
            (self.folder / name).unlink()
            self.refused(f"{name}: there is no such file")
            for damaged in (whole[:-4], b"[" * 100_000, b"[]"):
                self.write(name, damaged)
                self.refused(f"{name}: ")
            self.write(name, whole)
        self.write("tokenizer.json", '["\\"]", ' * 65)
        self.refused("nested more than 64 deep")
        (self.folder / "tokenizer.json").unlink()
        self.write("merges.txt", "a c\n")
        self.refused("the vocabulary has no token 'ac'")

    def test_refuses_a_model_that_it_would_get_wrong(self) -> None:
        cases: list[tuple[str, Any]] = [("model_type", "llama"), ("activation_function", "relu")]
        cases += [("tie_word_embeddings", False), ("scale_attn_by_inverse_layer_idx", True)]
        cases += [("n_head", 0), ("n_head", 5), ("n_embd", 12), ("n_layer", 2**40)]
        cases += [("n_positions", -1), ("vocab_size", "many"), ("layer_norm_epsilon", 0)]
        for key, value in cases:
            self.write_config(**{key: value})
            self.refused(f"'{key}'")
        self.write_config(n_layer=2)
        self.refused("it has no tensor 'h.1.attn.c_attn.weight'")
        self.write_config(n_positions=13)
        self.refused("'wpe.weight' is [12, 264], but config.json implies [13, 264]")

    def test_checks_every_tensor_at_open(self) -> None:
        def unused(reason: str, **changes: object) -> None:
            entry = {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | changes
            self.write_weights(edit=lambda header: header.update(unused=entry))
            self.refused(f"model.safetensors: tensor 'unused': {reason}")

        unused("[3] of F32 takes 12 bytes, but its range has 8", shape=[3])
        unused("[4611686018427387906] of F32 takes", shape=[2**62 + 2])
        unused("'shape' must be an integer", shape=[-2])
        unused("its bytes 8 to 0 are not within", data_offsets=[8, 0])
        unused("its bytes 1000000000 to", data_offsets=[10**9, 10**9 + 8])
        unused("its type 'FLOAT' is unknown", dtype="FLOAT")
        self.write_weights(edit=lambda header: header["ln_f.bias"].update(dtype="I32"))
        self.refused("'ln_f.bias' is I32, not F32, F16 or BF16")
        self.write("model.safetensors", struct.pack("<Q", 2**64 - 1) + b"{}")
        self.refused("the limit is 16777216")
        self.write("model.safetensors", "version 1 of a pointer file")
        self.refused("Git LFS")


if __name__ == "__main__":
    unittest.main()
