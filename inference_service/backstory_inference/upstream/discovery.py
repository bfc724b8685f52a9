"""Learns an upstream model's context window, tokenizer and template."""

import asyncio
import logging
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from uuid import uuid4

from tokenizers import Tokenizer

from backstory.errors import BackstoryError, FailedPrecondition, InvalidArgument
from backstory.messages import ROLES
from backstory.paths import cache_dir
from backstory.v1.inference_pb2 import GetTokenizerResponse, TemplateOverhead
from backstory_inference import hub
from backstory_inference.prompt.builder import PromptBuilder
from backstory_inference.prompt.overhead import measure_overhead
from backstory_inference.prompt.template import ChatTemplate, read_template_source
from backstory_inference.settings import InferenceSettings
from backstory_inference.upstream.client import Json, UpstreamClient
from backstory_inference.upstream.wire import MarkerGuard

log = logging.getLogger(__name__)

_WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")
_TOKENIZER_FILES = ("tokenizer_config.json", "chat_template.jinja", "tokenizer.json")
# For a template that we can't see: more than those of the common model families add.
_GENEROUS_OVERHEAD = TemplateOverhead(
    prompt=40,
    default_system=32,
    message=dict.fromkeys(ROLES, 8) | {"tool": 24},
    tools=160,
    tool=8,
    tool_call=32,
)


@dataclass(frozen=True)
class UpstreamModel:
    name: str
    context_tokens: int
    tokenizer: GetTokenizerResponse
    guard: MarkerGuard
    # None where the tokenizer can't be had.
    prompts: PromptBuilder | None = None
    # vLLM keeps the cached prompts of different salts apart.
    takes_cache_salt: bool = False
    # Those that its refusals have shown so far, by their names.
    quirks: set[str] = field(default_factory=set)


async def discover(client: UpstreamClient, name: str, settings: InferenceSettings) -> UpstreamModel:
    try:
        listing, cause = await client.look_up("models"), ""
    except BackstoryError as error:
        # Some answer chats and refuse this route, in any way at all.
        is_passing = not isinstance(error, FailedPrecondition) and not settings.model_context_tokens
        if is_passing or error.reason in ("UPSTREAM_UNREACHABLE", "UPSTREAM_UNTRUSTED"):
            raise
        listing, cause = {}, f" (asked for its models, {error.message})"
    windows = [await _reported_window(client, name, listing), settings.model_context_tokens]
    if not any(windows):
        raise FailedPrecondition(
            "CONTEXT_WINDOW_UNKNOWN",
            f"the upstream doesn't say how long a prompt {name} takes, and might cut one silently; "
            f"check the name, or set {client.refusals.prefix}MODEL_CONTEXT_TOKENS{cause}",
        )
    unknown = GetTokenizerResponse(overhead=_GENEROUS_OVERHEAD)
    is_vllm = any(
        isinstance(entry, dict) and entry.get("owned_by") == "vllm"
        for entry in listing.get("data") or ()
    )
    window = min(filter(None, windows))
    model = UpstreamModel(name, window, unknown, MarkerGuard([]), takes_cache_salt=is_vllm)
    if name == settings.model and settings.upstream_tokenizer:
        return await asyncio.to_thread(_with_tokenizer, model, settings.upstream_tokenizer)
    if hub.is_repository(name):
        with suppress(BackstoryError):
            return await asyncio.to_thread(_with_tokenizer, model, name)
    detail = f"budgets for {name} are estimated; BACKSTORY_UPSTREAM_TOKENIZER makes them exact"
    log.info("no tokenizer", extra={"detail": detail})
    return model


async def _reported_window(client: UpstreamClient, name: str, listing: Json) -> int | None:
    """The window that the server runs with, which is often less than the model's own."""
    # vLLM and hosted APIs.
    if window := _window_in(listing, "data", "id", name):
        return window
    # A hosted API may refuse other routes in any way at all.
    with suppress(BackstoryError):
        # llama-server. As a router for several models, it needs the name.
        properties = await client.look_up("/props", model=name)
        if window := properties.get("default_generation_settings", {}).get("n_ctx"):
            return int(window)
        # LM Studio knows only once the model is loaded, which any completion brings about.
        if (instances := await _lm_studio_instances(client, name)) is not None:
            if not instances:
                hello = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1}
                await client.look_up("chat/completions", {"model": name, **hello})
                instances = await _lm_studio_instances(client, name) or []
            return min((one["config"]["context_length"] for one in instances), default=None)
        # Ollama knows only once the model is loaded, which an empty prompt brings about.
        if shown := await client.look_up("/api/show", {"model": name}):
            await client.look_up("/api/generate", {"model": name, "stream": False})
            loaded = await client.look_up("/api/ps")
            fixed = re.search(r"num_ctx\s+(\d+)", shown.get("parameters", ""))
            window = _window_in(loaded, "models", "name", name, f"{name}:latest")
            return window or (int(fixed[1]) if fixed else None)
    return None


async def _lm_studio_instances(client: UpstreamClient, name: str) -> list[Json] | None:
    """None if it doesn't list the model. The name is a model's, or that of one of its instances."""
    for model in (await client.look_up("/api/v1/models")).get("models") or ():
        match model:
            case {"key": key, "loaded_instances": list(instances)}:
                named = [one for one in instances if one["id"] == name]
                if named or key == name:
                    return named or instances
    return None


def _window_in(listing: Json, entries: str, key: str, *names: str) -> int | None:
    windows = (
        entry.get(name)
        for entry in listing.get(entries) or ()
        if isinstance(entry, dict) and entry.get(key) in names
        for name in _WINDOW_FIELDS
    )
    return next((window for window in windows if isinstance(window, int)), None)


def _with_tokenizer(model: UpstreamModel, source: str) -> UpstreamModel:
    folder = (
        _fetch(source)
        if hub.is_repository(source) and not Path(source).is_dir()
        else Path(source).expanduser()
    )
    try:
        text = (folder / "tokenizer.json").read_text(encoding="utf-8")
        tokenizer = Tokenizer.from_str(text).compile()
    except Exception:  # `tokenizers` raises nothing narrower
        raise InvalidArgument(
            "TOKENIZER_UNUSABLE",
            f"{source} has no usable tokenizer.json; correct BACKSTORY_UPSTREAM_TOKENIZER",
        ) from None
    added = tokenizer.added_tokens
    guard = MarkerGuard([token.content for token in added.values() if token.special])

    def encode_text(text: str) -> list[int]:
        return tokenizer.encode(
            text,
            add_special_tokens=False,
            encode_special_tokens=True,
            padding=None,
            truncation=None,
        ).ids

    markers = {token.content: number for number, token in added.items()}
    prompts = PromptBuilder(ChatTemplate(read_template_source(folder)), encode_text, markers)
    overhead = measure_overhead(prompts)
    counting = GetTokenizerResponse(tokenizer_json=text, overhead=overhead)
    return replace(model, tokenizer=counting, guard=guard, prompts=prompts)


def _fetch(repository: str) -> Path:
    """Keeps a copy, so that the hub is asked only once."""
    folder = cache_dir() / "tokenizers" / repository
    if not (folder / "tokenizer.json").exists():
        available = hub.list_files(repository)
        folder.mkdir(parents=True, exist_ok=True)
        for name in _TOKENIZER_FILES:
            if name in available:
                # Another service that shares the cache may be making the same link.
                link = folder / f"{name}.{uuid4().hex}"
                link.symlink_to(hub.download(repository, name))
                link.replace(folder / name)
    return folder
