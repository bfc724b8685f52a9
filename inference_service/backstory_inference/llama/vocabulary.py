"""A loaded model's tokens, markers and chat template."""

import ctypes
import mmap
import re
import struct
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import llama_cpp as llama
from gguf import GGUFValueType as ValueType
from tokenizers import Tokenizer

from backstory_inference.llama import tokenizer_json
from backstory_inference.prompt.builder import EncodeText, PromptBuilder, any_of
from backstory_inference.prompt.template import CHATML, ChatTemplate, TemplateSource

_CONTROL = llama.LLAMA_TOKEN_ATTR_CONTROL | llama.LLAMA_TOKEN_ATTR_UNKNOWN
_BRACKETED = re.compile(r"[<\[].+[>\]]")
# llama.cpp splits some vocabularies' words with a recursive regex, which a long run can overflow.
_LONG_RUN = r"\S{500}|\s{500}"


class Vocabulary:
    def __init__(self, model: Any, path: Path) -> None:
        self._model = model
        self.handle: Any = llama.llama_model_get_vocab(model)
        self.size = llama.llama_vocab_n_tokens(self.handle)
        tokens = range(self.size)
        self.endings = {token for token in tokens if llama.llama_vocab_is_eog(self.handle, token)}
        self.control: set[int] = set()
        self.markers: dict[str, int] = {}
        ordinary: dict[str, int] = {}
        for token in tokens:
            text, kind = self._text(token), llama.llama_vocab_get_attr(self.handle, token)
            if kind & _CONTROL:
                self.control.add(token)
            added = kind & llama.LLAMA_TOKEN_ATTR_USER_DEFINED and _BRACKETED.fullmatch(text)
            if text:
                (self.markers if kind & _CONTROL or added else ordinary)[text] = token
        # llama.cpp finds these in plain text too, unless they are cut in two.
        sticky = {text: token for text, token in self.markers.items() if token not in self.control}
        self._cuts = re.compile(f"(?=(?:{any_of(sticky)})).|{_LONG_RUN}")
        self.tokenizer_json = self._rebuild_tokenizer(ordinary, path)

    def piece(self, token: int) -> bytes:
        write = partial(llama.llama_token_to_piece, self.handle, token)
        buffer = ctypes.create_string_buffer(64)
        if (length := write(buffer, len(buffer), 0, True)) < 0:
            buffer = ctypes.create_string_buffer(-length)
            length = write(buffer, len(buffer), 0, True)
        return buffer.raw[:length]

    def prompt_builder(self) -> PromptBuilder:
        bos, eos = llama.llama_vocab_bos(self.handle), llama.llama_vocab_eos(self.handle)
        jinja = llama.llama_model_chat_template(self._model, None)
        source = TemplateSource(jinja.decode() if jinja else CHATML, *map(self._text, (bos, eos)))
        first_token = bos if llama.llama_vocab_get_add_bos(self.handle) and bos >= 0 else None
        return PromptBuilder(ChatTemplate(source), self._encoder(), self.markers, first_token)

    def tokenize(self, text: str) -> list[int]:
        """llama.cpp's own encoding of plain text."""
        cuts = [0, *(found.end() for found in self._cuts.finditer(text)), len(text)]
        tokens: list[int] = []
        for start, end in pairwise(cuts):
            data = text[start:end].encode()
            # SentencePiece may spell a space as three byte tokens, and adds one in front.
            out = (llama.llama_token * (3 * len(data) + 3))()
            count = llama.llama_tokenize(self.handle, data, len(data), out, len(out), False, False)
            tokens += out[:count]
        return tokens

    def _encoder(self) -> EncodeText:
        if not self.tokenizer_json:
            return self.tokenize
        # The memory service counts with this very tokenizer, so the two can't disagree.
        tokenizer = Tokenizer.from_str(self.tokenizer_json).compile()
        return lambda text: tokenizer.encode(text).ids

    def _rebuild_tokenizer(self, ordinary: dict[str, int], path: Path) -> str:
        kind = llama.llama_vocab_type(self.handle)
        if kind == llama.LLAMA_VOCAB_TYPE_BPE:
            return tokenizer_json.from_merges(ordinary, _read_merges(path), self.tokenize)
        if kind == llama.LLAMA_VOCAB_TYPE_SPM:
            score = partial(llama.llama_vocab_get_score, self.handle)
            return tokenizer_json.from_scores(ordinary, score, self.tokenize)
        return ""

    def _text(self, token: int) -> str:
        text = llama.llama_vocab_get_text(self.handle, token) if token >= 0 else b""
        return text.decode(errors="replace")


def _read_merges(path: Path) -> list[str]:
    """llama.cpp doesn't give them out, and `gguf`'s reader takes seconds over a vocabulary."""
    key = b"tokenizer.ggml.merges"
    header = struct.pack(f"<Q{len(key)}sII", len(key), key, ValueType.ARRAY, ValueType.STRING)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if (start := data.find(header)) < 0:
            return []
        data.seek(start + len(header))

        def length() -> int:
            return int.from_bytes(data.read(8), "little")

        return [data.read(length()).decode(errors="replace") for _ in range(length())]
