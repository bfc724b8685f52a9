"""Programs from conda-forge, installed without conda."""

import asyncio
import fcntl
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from backstory.errors import Unavailable
from backstory.paths import cache_dir

log = logging.getLogger(__name__)


def install(prefix: Path, specs: Sequence[str]) -> Path:
    """Returns the folder of the programs. Once they are installed, it needs no network."""
    receipt, wanted = prefix / "installed-specs", "\n".join(specs)
    # Whatever the caller's umask, the programs may have to run as another user.
    umask = os.umask(0o022)
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        if not _holds(receipt, wanted):
            with (prefix / "install.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not _holds(receipt, wanted):
                    log.info("Downloading %s from conda-forge, once", ", ".join(specs))
                    asyncio.run(_download(prefix, specs))
                    receipt.write_text(wanted)
    finally:
        os.umask(umask)
    return prefix / "bin"


def _holds(receipt: Path, wanted: str) -> bool:
    return receipt.exists() and receipt.read_text() == wanted


async def _download(prefix: Path, specs: Sequence[str]) -> None:
    import rattler

    cache, progress = cache_dir() / "conda", sys.stderr.isatty()
    try:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            rattler.Gateway(cache_dir=cache / "repodata", show_progress=progress),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=cache / "pkgs", show_progress=progress)
    except Exception as error:  # rattler's errors have no base class of their own
        raise Unavailable(
            "DOWNLOAD_FAILED",
            f"can't install {', '.join(specs)} from conda-forge ({error}); "
            "check the network, which only the first start needs",
        ) from error
