"""The `backstory` command's entry point."""

import sys
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    # The hook runs before each of an agent's prompts, and can't wait for the others' imports.
    if argv and argv[0] == "hook":
        from backstory.cli import hook

        return hook.main(argv[1:])
    from backstory.cli import commands

    return commands.run(argv)
