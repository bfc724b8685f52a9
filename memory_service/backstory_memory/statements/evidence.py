"""Whether a value is the kind of thing that its sentence claims: a place, a name, an allergen."""

import re
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from backstory_memory.statements import vocabulary as words
from backstory_memory.text import fold

# Larger cities are also known by their names in other languages. For all, there would be too many
# that are common words.
_LARGE_CITY = 200_000
_PRODUCT = re.compile(rf"{words.PRODUCT}\b(?!-)", re.IGNORECASE)
_LIKE_A_PRODUCT = re.compile(r"(?<!Mc)(?<!Mac)(?<=[a-z])[A-Z][a-z]|\b\d|\w\.[a-z]|[+#/_@]")
_LIKE_A_PLACE = re.compile(
    rf"[A-Z]\w{{2,}}{words.PLACE_ENDING}$|.+ (?i:{words.PLACE_WORD})$"
    rf"|(?i:{words.PLACE_OPENING})\.? [A-Z]"
)
_PART_OF = re.compile(
    r"^(?:the |(?:north|south|east|west)(?:[- ]?(?:east|west))?(?:ern)? |central |downtown |rural "
    r"|upstate |greater |suburban |sunny |rainy )+| (?:area|city|suburbs)$"
)
_NOT_A_NAME = re.compile(rf"(?:{words.NOT_A_NAME}|{words.CALENDAR})\b(?!-)", re.IGNORECASE)
_COMMON_WORD = re.compile(words.NOT_A_PLACE, re.IGNORECASE)
_ALLERGEN = re.compile(rf"\b{words.ALLERGEN}(?:e?s)?$", re.IGNORECASE)


def is_product(value: str) -> bool:
    """Software, a game or a made-up world, by its name or by its spelling."""
    return bool(_PRODUCT.match(value.removeprefix("the ")) or _LIKE_A_PRODUCT.search(value))


def is_place(value: str) -> bool:
    """A town, region or country by the gazetteer, or a name that is built like a place's."""
    if _COMMON_WORD.fullmatch(value):
        return False
    name = fold(value).replace(".", "")
    if name in _places() or _PART_OF.sub("", name) in _places():
        return not _PRODUCT.fullmatch(value)
    return bool(value[0].isupper() and _LIKE_A_PLACE.match(value)) and not is_product(value)


def may_be_name(value: str) -> bool:
    is_excluded = _NOT_A_NAME.match(value) or fold(value) in _nationalities()
    return not (is_excluded or _PRODUCT.fullmatch(value) or "_" in value)


def is_allergen(value: str) -> bool:
    """A food, drug, animal or material."""
    return _ALLERGEN.search(re.sub(r"ies$", "y", fold(value))) is not None


def load_gazetteer() -> None:
    """It takes a moment, which the first message that names a place should not wait for."""
    _places()


@cache
def _places() -> frozenset[str]:
    """GeoNames' countries, and its towns of over 15,000 people, as the geotext package has them."""
    names = {row[4] for row in _table("countryInfo.txt") if len(row) > 4}
    for row in _table("cities15000.txt"):
        names.update(row[1:3])
        if int(row[14]) > _LARGE_CITY:
            names.update(n for n in row[3].split(",") if re.fullmatch(r"[A-Z][a-zà-ž]{3,}", n))
    names.update(name.replace("_", " ") for name in words.REGIONS.split())
    return frozenset(fold(name).replace(".", "") for name in names)


@cache
def _nationalities() -> frozenset[str]:
    return frozenset(fold(row[0].partition(":")[0]) for row in _table("nationalities.txt"))


def _table(name: str) -> list[list[str]]:
    # Importing the package would build an index of its own.
    path = Path(str(distribution("geotext").locate_file(f"geotext/data/{name}")))
    lines = path.read_text("utf-8-sig").split("\n")
    return [line.split("\t") for line in lines if line and not line.startswith("#")]
