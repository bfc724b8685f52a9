"""Finds, downloads or converts the model. Once that has worked, the hub isn't asked again."""

import hashlib
import logging
import re
from dataclasses import dataclass
from pathlib import Path

from backstory.errors import BackstoryError, InvalidArgument, NotFound
from backstory.paths import cache_dir
from backstory_inference import hub
from backstory_inference.weights.convert import check_convertible, convert

log = logging.getLogger(__name__)

DEFAULT_MODEL = "Qwen/Qwen2.5-1.5B-Instruct-GGUF"
FALLBACK_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

_PREFERRED_QUANTISATIONS = ("q4_k_m", "q4_0", "q5_k_m", "q8_0")
_SHARD = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")
_CONVERTER_INPUT = re.compile(
    r"model[^/]*\.safetensors|(tokenizer|tokenizer_config)\.json|chat_template\.jinja"
)


@dataclass(frozen=True)
class ModelFile:
    name: str
    path: Path


def locate(model: str) -> ModelFile:
    """`model` is a path, `owner/repository[:quantisation]`, or empty for the default."""
    if not model:
        return _default()
    path = Path(model).expanduser()
    if path.is_file():
        return ModelFile(path.stem, path)
    if path.is_dir():
        return ModelFile(path.resolve().name, _from_folder(path))
    repository, _, quantisation = model.partition(":")
    if repository.endswith(".gguf") or not hub.is_repository(repository):
        raise NotFound(
            "MODEL_NOT_FOUND",
            f"{model} doesn't exist; give a GGUF file, a folder, or a repository as owner/name",
        )
    return ModelFile(model, _from_repository(repository, quantisation))


def _default() -> ModelFile:
    try:
        return locate(DEFAULT_MODEL)
    except BackstoryError as error:
        cause = error.message.partition(";")[0]
        detail = (
            f"{cause}. Using {FALLBACK_MODEL}, which is far weaker; choose another with --model"
        )
        log.warning("the default model is unavailable", extra={"detail": detail})
        return locate(FALLBACK_MODEL)


def _from_folder(folder: Path) -> Path:
    files = sorted(path for path in folder.iterdir() if path.is_file())
    if shards := choose_gguf([path.name for path in files], ""):
        return folder / shards[0]
    state = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    converted = _cached(folder.resolve().name, repr(state)).with_suffix(".gguf")
    if not converted.exists():
        convert(folder, converted)
    return converted


def _from_repository(repository: str, quantisation: str) -> Path:
    pointer = _cached(repository, f"{repository}:{quantisation}").with_suffix(".path")
    if pointer.exists() and (known := Path(pointer.read_text())).is_file():
        return known
    names = hub.list_files(repository)
    shards = choose_gguf(names, quantisation)
    if not shards and "config.json" not in names:
        raise InvalidArgument(
            "MODEL_UNSUPPORTED", f"{repository} holds no model; name a GGUF repository"
        )
    log.info("downloading", extra={"detail": " ".join([repository, *shards])})
    if shards:
        path, *_ = [hub.download(repository, name) for name in shards]
    else:
        folder = hub.download(repository, "config.json").parent
        check_convertible(folder)
        for name in filter(_CONVERTER_INPUT.fullmatch, names):
            hub.download(repository, name)
        path = pointer.with_suffix(".gguf")
        convert(folder, path)
    pointer.write_text(str(path.absolute()))
    return path


def choose_gguf(names: list[str], quantisation: str) -> list[str]:
    """The shards of one model among `names`, in order; none if there is no GGUF file."""
    files = [name for name in names if name.endswith(".gguf") and "mmproj" not in name]
    models = sorted({_SHARD.sub("", name) for name in files}, key=lambda name: (len(name), name))
    for wanted in [quantisation.lower()] if quantisation else [*_PREFERRED_QUANTISATIONS, ""]:
        for model in models:
            if wanted in model.lower():
                whole = [model] if model in files else []
                return whole or sorted(name for name in files if _SHARD.sub("", name) == model)
    if quantisation:
        raise NotFound(
            "MODEL_NOT_FOUND",
            f"no GGUF file is named {quantisation}; the files are: {', '.join(models) or 'none'}",
        )
    return []


def _cached(label: str, identity: str) -> Path:
    folder = cache_dir() / "models"
    folder.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
    return folder / "-".join([*re.findall(r"\w+", label), digest])
