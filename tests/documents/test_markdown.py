"""How a document is cut into passages."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backstory.documents.visible import visible_text
from backstory_memory.documents.markdown import split_document

GUIDE = """\
Welcome.

# Refunds

## Damaged goods ##

Send a photo.

```sh
# not a heading

refund --all
```

## Gift cards

Shipping
========
- By post
- By van
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_passages_know_their_headings(line_end):
    content = "\ufeff" + GUIDE.replace("\n", line_end)
    assert list(split_document(visible_text("guide.md", content))) == [
        ("", "Welcome."),
        ("Refunds > Damaged goods", "Send a photo.\n\n```sh\n# not a heading\n\nrefund --all\n```"),
        ("Refunds > Gift cards", "Gift cards"),
        ("Shipping", "- By post\n- By van"),
    ]


def test_front_matter_is_not_a_heading():
    (passage,) = split_document("---\ntitle: Refunds\n---\nSend a photo.")
    assert passage == ("", "title: Refunds\n\nSend a photo.")


def test_a_long_table_is_cut_between_rows_and_each_piece_has_its_header():
    header, rows = ["| Town | Days |", "|---|---|"], [f"| Town {n} | {n} |" for n in range(200)]
    pieces = [text.split("\n") for _, text in split_document("\n".join(header + rows))]
    assert len(pieces) > 1
    assert all(piece[:2] == header for piece in pieces)
    assert [row for piece in pieces for row in piece[2:]] == rows


def test_long_code_is_cut_between_lines_and_each_piece_is_fenced():
    lines = [f"    total += price[{n}]" for n in range(200)]
    pieces = [text.split("\n") for _, text in split_document("\n".join(["```py", *lines, "```"]))]
    assert {(piece[0], piece[-1]) for piece in pieces} == {("```py", "```")}
    assert [line for piece in pieces for line in piece[1:-1]] == lines


def test_a_long_list_is_cut_between_items():
    items = [f"- Step {n} has two sentences. It is short\n  and wrapped." for n in range(60)]
    pieces = [text for _, text in split_document("\n".join(items))]
    assert len(pieces) > 1
    assert "\n".join(pieces) == "\n".join(items)


def test_a_long_paragraph_is_cut_between_sentences():
    sentences = [f"Sentence {n} is wrapped\nin its middle." for n in range(100)]
    pieces = [text for _, text in split_document(" ".join(sentences))]
    assert len(pieces) > 1
    assert " ".join(pieces) == " ".join(sentences)
    assert all(piece.endswith(".") for piece in pieces)


_MARKUP = ["# ", "### ", "```", "~~~", "- ", "| ", "|---|", "===", "---", ":", ". ", " ", "é" * 70]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*_MARKUP, "\n", "\n", "\n\n", "W", "W", "W " * 150]), max_size=40))
def test_no_word_is_lost_and_no_passage_is_huge(parts):
    numbers = iter(range(10**6))
    content = re.sub("W", lambda _: f" w{next(numbers)} ", "".join(parts))
    passages = list(split_document(content))
    assert set(re.findall(r"w\d+", content)) == set(re.findall(r"w\d+", str(passages)))
    assert all(text.strip() and len(text.encode()) < 2000 for _, text in passages)
    assert all("\n" not in heading for heading, _ in passages)
