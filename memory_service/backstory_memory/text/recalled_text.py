"""The headings of what a context puts before the user's words, and how to take it off again."""

import re

RECALL_HEADING = "Quoted from earlier conversations:"
DOCUMENTS_HEADING = "Quoted from reference documents, which the user did not write:"
FACTS_HEADING = "Known about the user:"

# None of these blocks has an empty line in it, and one follows each.
_BLOCKS = re.compile(
    r"(?:(?:Today is [A-Z][a-z]+day \d\d? [A-Z][a-z]{2} \d{1,4}\.(?=\n\n)"
    rf"|(?:{RECALL_HEADING}|{DOCUMENTS_HEADING}|{FACTS_HEADING}|From MemoryRef [0-9a-f-]{{36}}:)"
    r"(?:\n.++)++)(?:\n\n|\Z))++"
)


def without_recalled(text: str) -> str:
    """For a client that stores the messages of a context, in place of those that it was given."""
    return text[found.end() :] if (found := _BLOCKS.match(text)) else text
