"""Rebuilds a `tokenizer.json` from a GGUF vocabulary, and checks it against llama.cpp.

It knows no special tokens, so whoever encodes with it gets plain text.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tokenizers import Tokenizer

from backstory_inference.prompt.builder import EncodeText

Json = dict[str, Any]
Pair = tuple[str, str]

_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_NOT_A_WORD = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"

# Each line tells some way of splitting words from another.
_PROBES = (
    "Hello, world! It's 2024; I'M sure they'll say DON'T, d'accord?",
    " 1234567 + 89.05 = x2y33, on 2021-03-04 at  10:30 ½ ٣٤٥٦",
    "def parseHTTPResponse(x):\n\tif x:\r\n        return {'a': [1]}  \n\n\n# a/b//c.\n/d",
    "Zoë's café, e\u0301te\u0301, Straße; Привет, мир. 我对花生过敏。こんにちは 안녕하세요",
    "สวัสดีครับ नमस्ते दुनिया مرحبا 🦙👩‍👩‍👧 \u00a0\u2003…",
    "   leading and trailing   ",
    "\n",
)


def from_merges(vocabulary: dict[str, int], merges: Iterable[str], reference: EncodeText) -> str:
    """For byte-level BPE. Empty if no known rule for splitting words gives `reference`'s tokens."""
    pairs = ((left, right) for left, _, right in (merge.partition(" ") for merge in merges))
    return _first_faithful(vocabulary, list(pairs), _byte_level_rules(), reference)


def from_scores(
    vocabulary: dict[str, int], score: Callable[[int], float], reference: EncodeText
) -> str:
    """For SentencePiece, which merges whichever pair makes the token of the highest score."""
    pairs = [
        (token[:cut], token[cut:])
        for token in sorted(vocabulary, key=lambda token: -score(vocabulary[token]))
        for cut in range(1, len(token))
        if token[:cut] in vocabulary
    ]
    spaces = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    rules = (
        {"model": {"byte_fallback": True}, "normalizer": {"type": "Sequence", "normalizers": steps}}
        for steps in ([{"type": "Prepend", "prepend": "▁"}, spaces], [spaces])
    )
    return _first_faithful(vocabulary, pairs, rules, reference)


def _first_faithful(
    vocabulary: dict[str, int], pairs: list[Pair], rules: Iterable[Json], reference: EncodeText
) -> str:
    expected = [reference(probe) for probe in _PROBES]
    # Trials need only the tokens that occur in the probes, which saves seconds.
    texts = {number: text for text, number in vocabulary.items()}
    spelled = "".join(texts.get(token, "") for tokens in expected for token in tokens)
    sample = {text: n for text, n in vocabulary.items() if text in spelled or "<0x" in text}
    sample_pairs = [pair for pair in pairs if "".join(pair) in sample]
    for rule in rules:
        tokenizer = Tokenizer.from_str(_write(sample, sample_pairs, rule)).compile()
        if [tokenizer.encode(probe).ids for probe in _PROBES] == expected:
            return _write(vocabulary, pairs, rule)
    return ""


def _write(vocabulary: dict[str, int], pairs: list[Pair], rule: Json) -> str:
    merges = [
        (a, b) for a, b in pairs if a in vocabulary and b in vocabulary and a + b in vocabulary
    ]
    model = {"type": "BPE", "vocab": vocabulary, "merges": merges, **rule["model"]}
    tokenizer = {"version": "1.0", "added_tokens": [], **rule, "model": model}
    return json.dumps(tokenizer, ensure_ascii=False, separators=(",", ":"))


def _byte_level_rules() -> Iterator[Json]:
    """A GGUF file names its rule for splitting words but doesn't hold it, so each is tried."""

    def rule(*steps: Json, whole_words: bool = False) -> Json:
        pre_tokenizer = {"type": "Sequence", "pretokenizers": steps}
        return {"model": {"ignore_merges": whole_words}, "pre_tokenizer": pre_tokenizer}

    gpt2 = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": False,
        "use_regex": True,
    }
    yield rule(gpt2)
    yield rule({"type": "Digits", "individual_digits": True}, gpt2)
    for pattern, whole_words in _word_patterns():
        split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}
        yield rule(
            {**split, "invert": False}, {**gpt2, "use_regex": False}, whole_words=whole_words
        )


def _word_patterns() -> Iterator[tuple[str, bool]]:
    """Each pattern, and whether a word that is in the vocabulary skips the merges."""
    signs = r" ?[^\s\p{L}\p{N}]+"
    words = rf"{_CONTRACTIONS}|{_NOT_A_WORD}\p{{L}}+"
    yield rf"{words}|\p{{N}}|{signs}[\r\n]*|{_SPACES}", False  # Qwen 2 and 3
    yield rf"{words}|\p{{N}}{{1,3}}|{signs}[\r\n]*|{_SPACES}", True  # Llama 3
    words = rf"{_CONTRACTIONS}|{_NOT_A_WORD}[\p{{L}}\p{{M}}]+"
    yield rf"{words}|\p{{N}}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{_SPACES}", False  # Qwen 3.5
    for ending, digits in (("", ""), (f"{_CONTRACTIONS}?", "{1,3}")):  # Mistral; GPT-4o
        words = f"{_NOT_A_WORD}{_UPPER}*{_LOWER}+{ending}|{_NOT_A_WORD}{_UPPER}+{_LOWER}*{ending}"
        yield rf"{words}|\p{{N}}{digits}|{signs}[\r\n/]*|{_SPACES}", True
