"""Downloads from the Hugging Face hub, with progress in the log and a short wait for an answer."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, hf_hub_download
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils.tqdm import tqdm

from backstory.errors import NotFound, Unavailable

log = logging.getLogger(__name__)

_ANSWER_SECONDS = 5
_PROGRESS_SECONDS = 3


def is_repository(name: str) -> bool:
    return re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) is not None


def list_files(repository: str) -> list[str]:
    with _hub_errors(repository):
        siblings = HfApi().model_info(repository, timeout=_ANSWER_SECONDS).siblings
    return sorted(sibling.rfilename for sibling in siblings or ())


def download(repository: str, name: str) -> Path:
    class Progress(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **{**kwargs, "disable": True})  # type: ignore[no-untyped-call]
            self._logged_at = time.monotonic()

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if self.total and time.monotonic() - self._logged_at > _PROGRESS_SECONDS:
                self._logged_at = time.monotonic()
                done = f"{self.n / 1e6:,.0f} of {self.total / 1e6:,.0f} MB"
                log.info("downloading", extra={"detail": f"{name}: {done}"})

    with _hub_errors(repository):
        return Path(hf_hub_download(repository, name, tqdm_class=Progress))


@contextmanager
def _hub_errors(repository: str) -> Iterator[None]:
    try:
        yield
    except Exception as failure:  # the hub's client lets its HTTP library's errors through
        status = failure.response.status_code if isinstance(failure, HfHubHTTPError) else None
        if status in (401, 403, 404):
            raise NotFound(
                "MODEL_REFUSED",
                f"the hub refused {repository} (HTTP {status}); "
                "check the name, and set HF_TOKEN if the model is gated",
            ) from None
        raise Unavailable(
            "DOWNLOAD_FAILED",
            f"{repository} can't be downloaded ({failure}); "
            "check the network and the disk, or name a local file",
        ) from None
