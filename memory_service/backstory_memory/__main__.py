"""`python -m backstory_memory` serves; `python -m backstory_memory migrate` only migrates."""

import argparse

from backstory.serving.process import run_service
from backstory_memory.storage.database import DatabaseSettings
from backstory_memory.storage.migrate import prepare_schema


async def _migrate() -> None:
    await prepare_schema(DatabaseSettings.load(), migrate=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m backstory_memory", description=__doc__)
    parser.add_argument("command", nargs="?", choices=["serve", "migrate"], default="serve")
    if parser.parse_args().command == "migrate":
        run_service("memory", _migrate)
    else:
        from backstory_memory.service import serve

        run_service("memory", serve)
