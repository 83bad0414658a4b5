"""Prints what Hugging Face Transformers makes of some texts, for gpt2_transformers_test.

scripts/deps.py torch
.deps/torch/bin/python tests/gpt2/reference.py FOLDER > tests/gpt2/distilgpt2.json
"""

import argparse
import json
import random

import torch
import transformers

TEXTS = [
    "",
    "Hello, world!",
    " leading, double  and trailing spaces   ",
    "I'm sure they'll say it's 'done', DON'T they? We'd've ''s",
    "tabs\t\tand\r\nlines\n\n\n  indented\n",
    "3.14159 1,000,000 x2 \u00b2\u00bd \u0663\u0664 \u2167",
    "na\u00efve cafe\u0301 \u00adsoft",
    "\u65e5\u672c\u8a9e\u3067\u3059\u3002\ud55c\uad6d\uc5b4 \u041f\u0440\u0438\u0432\u0435\u0442",
    "\u0645\u0631\u062d\u0628\u0627 \u0928\u092e\u0938\u094d\u0924\u0947",
    "\U0001f468\u200d\U0001f469\u200d\U0001f467 \U0001f1eb\U0001f1f7\ufe0f\U0010ffff\ufeff",
    "a \u00a0b \u0085c \u180e's \u2028's \u3000 e \u200b's \x1c's \x00\x7f",
    "letters of Unicode 15 \U00031350's, 16 \U00010d4a's and 17 \U000323b0's",
    "one<|endoftext|> two <|endoftext|><|endoftext|><|endoftext",
    "a" * 41 + "=" * 131 + " " * 9 + "0" * 23,
]
PROMPTS = ["The meaning of life is", "In 1905, a caf\u00e9 in Z\u00fcrich \u2615 opened.\n\nIt was"]


def thorough_texts() -> list[str]:
    """Each code point where its class decides the cut, and random mixtures of the hard texts."""
    letters = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
    probes = [f"{letter}'s  {letter}1{letter}" for letter in letters]
    texts = ["".join(probes[first : first + 256]) for first in range(0, len(probes), 256)]
    dice, pool = random.Random(1), "".join(TEXTS)
    for _ in range(20000):
        starts = dice.choices(range(len(pool)), k=dice.randint(1, 12))
        texts.append("".join(pool[start : start + dice.randint(1, 14)] for start in starts))
    return texts


def generation(folder: str, prompt: list[int], stride: int) -> dict[str, object]:
    def logits(step: int) -> list[float]:
        return [round(value, 4) for value in made.logits[step][0, ::stride].tolist()]

    model = transformers.GPT2LMHeadModel.from_pretrained(folder, dtype=torch.float32)
    made = model.generate(
        torch.tensor([prompt]),
        attention_mask=torch.ones(1, len(prompt)),
        max_new_tokens=32,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )
    return {
        "prompt": prompt,
        "greedy": made.sequences[0, len(prompt) :].tolist(),
        "stride": stride,
        "logits": [[step, logits(step)] for step in (0, 2, len(made.logits) - 1)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints reference tokens and logits as JSON.")
    parser.add_argument("folder", help="a model, from scripts/fetch-model")
    parser.add_argument("--thorough", action="store_true", help="every code point and logit")
    options = parser.parse_args()
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.folder)

    texts = TEXTS + PROMPTS + (thorough_texts() if options.thorough else [])
    prompts = tokenizer(PROMPTS).input_ids
    if options.thorough:
        prompts.append((tokenizer(" ".join(TEXTS[:6] + PROMPTS)).input_ids * 20)[:992])
    stride = 1 if options.thorough else 499
    sections: dict[str, list[object]] = {
        "texts": list(zip(texts, tokenizer(texts).input_ids, strict=True)),
        "generations": [generation(options.folder, one, stride) for one in prompts],
    }
    print(f'{{"transformers": "{transformers.__version__}"', end="")
    for name, rows in sections.items():
        print(f',\n"{name}": [\n' + ",\n".join(map(json.dumps, rows)) + "\n]", end="")
    print("}")


if __name__ == "__main__":
    main()
