"""Names a missing extra before a service fails on an import."""

import shutil
from collections.abc import Iterable
from importlib.util import find_spec

from backstory.errors import FailedPrecondition

# Modules that are there only if the extra was installed.
_MODULES = {
    "memory": ("asyncpg", "onnxruntime", "rattler"),
    "gateway": ("starlette", "httptools", "grpc_health"),
    "inference": ("jinja2", "httpx", "tokenizers"),
    "mcp": ("mcp",),
    "documents": ("bs4", "html5lib", "pdfplumber", "tinycss2"),
    "llama": ("llama_cpp", "gguf"),
}


def require_extras(extras: Iterable[str]) -> None:
    missing = [extra for extra in extras if not all(map(find_spec, _MODULES[extra]))]
    if not missing:
        return
    names = ",".join(missing)
    message = f"backstory[{names}] is not installed; in a checkout, run: pip install '.[{names}]'"
    if "llama" in missing:
        if not shutil.which("c++"):
            message += (
                "\n`llama` compiles llama.cpp, and this machine has no C++ compiler: "
                "install build-essential (Debian, Ubuntu) or run `xcode-select --install` (macOS)."
            )
        message += "\nWith --upstream URL or --no-model, `llama` is not needed."
    raise FailedPrecondition("EXTRA_MISSING", message)
