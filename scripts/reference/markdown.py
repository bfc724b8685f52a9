from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def page(title: str, *blocks: str) -> str:
    note = "<!-- Generated from the code by `make docs`. -->"
    return "\n\n".join([note, f"# {title}", *filter(None, blocks)]) + "\n"
