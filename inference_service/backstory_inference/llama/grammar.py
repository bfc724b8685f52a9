"""Holds the model to a JSON Schema by masking its logits.

llguidance does this, and not llama.cpp's own grammars, whose faults abort the process.
"""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from llguidance import LLMatcher, LLTokenizer
from llguidance.llamacpp import lltokenizer_from_vocab
from numpy.typing import NDArray

from backstory.errors import InvalidArgument
from backstory.v1.message_pb2 import Tool
from backstory_inference.calls import CallFormat
from backstory_inference.llama.vocabulary import Vocabulary
from backstory_inference.prompt.tools import openai_tool

# Free whitespace lets a weak model write nothing else.
_STYLE = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "coerce_one_of": True,
}


class Grammar:
    def __init__(self, matcher: LLMatcher, tokenizer: LLTokenizer) -> None:
        self._matcher = matcher
        self._tokenizer = tokenizer

    @property
    def is_complete(self) -> bool:
        return self._matcher.is_stopped()

    def restart(self, written: str) -> bool:
        """Starts again from text that is already written. False if that text doesn't fit."""
        self._matcher.reset()
        tokens = self._tokenizer.greedy_tokenize(written)
        return self._matcher.try_consume_tokens(tokens) == len(tokens)

    def mask(self, logits: NDArray[np.float32]) -> None:
        allowed = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8, len(logits))
        self._check()
        logits[allowed == 0] = -np.inf

    def accept(self, token: int) -> None:
        self._matcher.consume_token(token)
        self._check()

    def _check(self) -> None:
        if self._matcher.is_error():
            raise InvalidArgument("BAD_SCHEMA", "the schema is too complex to follow; simplify it")


class Grammars:
    """Compiles grammars for one vocabulary."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def for_schema(self, schema: str) -> Grammar:
        return self._compile(f"start: %json {_styled(json.loads(schema))}")

    def for_call(self, tools: Sequence[Tool], call_format: CallFormat, strict: bool) -> Grammar:
        """One call of any of `tools`. Unless `strict`, keywords that can't be enforced are not."""
        choices = []
        for tool in tools:
            name = json.dumps(tool.function.name, ensure_ascii=False)
            opening = f'{{"name": {name}, "{call_format.arguments_key}": '
            schema = openai_tool(tool)["function"].get("parameters", {"properties": {}})
            # The model has been shown the arguments that it may give, and should invent no others.
            closed = {"additionalProperties": False} if "properties" in schema else {}
            arguments = _styled({"type": "object", **closed, **schema}, lenient=not strict)
            choices.append(f'{json.dumps(opening, ensure_ascii=False)} %json {arguments} "}}"')
        return self._compile("start: " + " | ".join(choices))

    @cached_property
    def _tokenizer(self) -> LLTokenizer:
        endings = sorted(self._vocabulary.endings)
        return lltokenizer_from_vocab(self._vocabulary.handle, eos_token=endings)

    def _compile(self, lark: str) -> Grammar:
        matcher = LLMatcher(self._tokenizer, lark, log_level=0)
        if matcher.is_error():
            cause = matcher.get_error().partition("\n")[0]
            raise InvalidArgument(
                "BAD_SCHEMA", f"the schema can't be enforced ({cause}); change it"
            )
        return Grammar(matcher, self._tokenizer)


def _styled(schema: dict[str, Any], lenient: bool = False) -> str:
    return json.dumps({**schema, "x-guidance": {**_STYLE, "lenient": lenient}})
