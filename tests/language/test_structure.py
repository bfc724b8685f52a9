"""Messages are cut by their structure, and no record, row, line or definition in two."""

import base64
import csv
import io
import json
import random
import re
from itertools import pairwise

import pytest

from backstory_memory.text.structure.split import split_by_structure

WORDS = [
    "kettle.",
    "Done!",
    "a, b",
    "}, {",
    "it's",
    '"big"',
    "C:\\new",
    "北京。",
    "[x",
    "two\nlines",
]


def cut(text, is_output=True):
    pieces = split_by_structure(text, is_output=is_output)
    assert all(one.finish <= other.start for one, other in pairwise(pieces))
    return [(piece.heading, text[piece.start : piece.finish]) for piece in pieces]


def record(chance, number):
    """It opens and closes with its number, and so does each sentence in it."""
    size = chance.choice([0, 0, 1, 3, 10, 40, 300])
    note = " ".join(f"{chance.choice(WORDS)} in{number}x" for _ in range(size))
    items = [
        {"of": f"in{number}x", "tags": [1, None, {}]} for _ in range(chance.choice([0, 2, 60]))
    ]
    fields = [("note", note), ("items", items), ("paid", True)]
    return {"id": f"first{number}x", **dict(chance.sample(fields, 2)), "z": f"last{number}x"}


def numbered(text):
    return "\n".join(f"{at:6}→{line}" for at, line in enumerate(text.split("\n"), 1))


FORMS = {
    "one line": json.dumps,
    "tight": lambda records: json.dumps(records, separators=(",", ":"), ensure_ascii=False),
    "indented": lambda records: json.dumps({"data": {"rows": records}, "more": 0}, indent=2),
    "not indented": lambda records: json.dumps(records, indent=0).replace("\n", "\r\n"),
    "by key": lambda records: json.dumps({f"k {at}": one for at, one in enumerate(records)}),
    "lines": lambda records: "\n".join(map(json.dumps, records)),
    "python": repr,
    "in prose": lambda records: f"It says so. Result: {json.dumps(records)} Anything else?",
    "fenced": lambda records: f"Here:\n\n```json\n{json.dumps(records, indent=4)}\n```\nDone.",
    "numbered": lambda records: numbered(json.dumps(records, indent=2)),
    "in a string": lambda records: json.dumps({"content": [{"text": json.dumps(records)}]}),
    "cut short": lambda records: json.dumps([*records, {"no": "end " * 9}])[:-20],
}


@pytest.mark.parametrize("form", FORMS)
def test_no_passage_holds_part_of_one_record_with_part_of_another(form):
    for seed in range(25):
        chance = random.Random(seed)
        records = [record(chance, number) for number in range(chance.choice([1, 2, 5, 30]))]
        whole = set()
        for _, text in cut(FORMS[form](records), is_output=seed % 2):
            held = set(re.findall(r"(?:first|in|last)(\d+)x", text))
            ends = {number for number in held if f"first{number}x" in text}
            ends &= {number for number in held if f"last{number}x" in text}
            assert len(held) <= 1 or held == ends, (seed, text)
            whole |= ends
        small = {str(at) for at, one in enumerate(records) if len(json.dumps(one)) < 1200}
        assert small <= whole, seed


def test_a_record_has_its_path_and_a_large_one_its_name():
    orders = [{"id": f"A-{n}", "status": "shipped", "city": "Graz"} for n in range(20)]
    orders[7]["story"] = "It went a long way round. " * 200
    pieces = cut(json.dumps({"shop": {"open orders": orders}}))
    assert ('$.shop["open orders"][3]', json.dumps(orders[3])) in pieces
    assert {heading for heading, text in pieces if "long way" in text} == {
        '$.shop["open orders"][7].story ("id": "A-7")'
    }


ROWS = [[f"A-{n}", f"Mr. N{n}, of Graz. Really!", "shipped"] for n in range(60)]


def as_csv(delimiter):
    rows = [["id", "who", "status"], *ROWS[:30], ["B-1", "one\n\ntwo", "lost"], *ROWS[30:]]
    csv.writer(written := io.StringIO(), delimiter=delimiter).writerows(rows)
    return written.getvalue()


@pytest.mark.parametrize(
    "table",
    [
        *map(as_csv, ",\t;"),
        "Here they are:\n| id | who | status |\n|---|---|--:|\n"
        + "".join(f"| {' | '.join(row)} |\n" for row in ROWS)
        + "\nThat is all.",
        " id   | who | status\n------+-----+---\n" + "\n".join(" | ".join(row) for row in ROWS),
    ],
    ids=["commas", "tabs", "semicolons", "markdown", "psql"],
)
def test_rows_are_whole_and_under_their_header(table):
    pieces = cut(table, is_output=False)
    for key, who, _ in ROWS:
        ((heading, text),) = [piece for piece in pieces if re.search(rf"{key}\b", piece[1])]
        assert re.findall(r"\w+", heading) == ["id", "who", "status"]
        assert re.search(rf"{key}\W+{who}\W+shipped", text) and len(text) < 320
    assert all("two" in text for _, text in pieces if "one" in text)


@pytest.mark.parametrize("is_output", [True, False])
def test_a_log_is_cut_between_lines(is_output):
    lines = [
        f'2026-03-01 10:00:{n:02},5 WARN Try {n} failed. {"Retrying soon. " * n}{{"n": {n}}}'
        for n in range(60)
    ]
    pieces = [text for _, text in cut("\n".join(lines), is_output)]
    assert len(pieces) > 20 and [line for text in pieces for line in text.split("\n")] == lines


PYTHON = '''@cached
def step_{n}(order):
    """Does one step. Then another.

At the margin, too.
    """
    fees = {{"base": {n}, "extra": 2}}

    # Fees are in cents. Never in euros.
    if order.total > {n}:
        return order.total - fees["base"]
    else:
        return {n}'''
GO = """// Step{n} does one step. Then another.
func Step{n}(order Order) (int, error) {{
\tif order.Total > {n} {{
\t\treturn order.Total, nil
\t}}

\treturn {n}, errors.New("too small. Try again")
}}"""


@pytest.mark.parametrize("source", [PYTHON, GO], ids=["python", "go"])
@pytest.mark.parametrize("form", [str, numbered, "Try this:\n\n```\n{}\n```\n\nIt works.".format])
def test_code_is_cut_between_definitions(source, form):
    definitions = [source.format(n=n) for n in range(30)]
    pieces = [re.sub(r" *\d+→", "", text) for _, text in cut(form("\n\n".join(definitions)))]
    assert len(pieces) >= 10
    assert all(any(one in text for text in pieces) for one in definitions)


def test_a_large_class_is_cut_between_methods_which_name_it():
    methods = [f"    def step_{n}(self):\n        x = 1\n\n        return {n}" for n in range(99)]
    pieces = cut("class Pool(Base):\n" + "\n\n".join(methods))
    assert all(any(one in text for _, text in pieces) for one in methods)
    assert {heading for heading, _ in pieces[1:]} == {"class Pool(Base):"}


def test_a_reply_keeps_its_items_whole_and_below_their_headings():
    items = [f"{n}. **Step {n}.** Warm the pan first. Then add oil. Wait." for n in range(1, 7)]
    reply = "\n\n".join(f"## Part {part}\n\n" + "\n".join(items[: part + 1]) for part in range(7))
    assert all(text.endswith("Wait.") for _, text in cut(reply, is_output=False))


BYTES = random.Random(1).randbytes(30_000)


@pytest.mark.parametrize(
    "blob",
    [
        base64.b64encode(BYTES).decode(),
        base64.encodebytes(BYTES).decode(),
        "data:image/png;base64," + base64.urlsafe_b64encode(BYTES).decode(),
        BYTES.hex(),
    ],
    ids=["base64", "wrapped", "url", "hex"],
)
@pytest.mark.parametrize(
    "form", ["The logo:\n{}\nIs it blue?".format, lambda b: json.dumps({"logo": b, "blue": 1})]
)
def test_a_blob_is_in_no_passage(blob, form):
    kept = " ".join(heading + text for heading, text in cut(form(blob)))
    assert "logo" in kept and "blue" in kept and len(kept) < 200


def test_a_list_of_hashes_is_no_blob():
    hashes = [BYTES[at : at + 32].hex() for at in range(20)]
    assert "\n".join(text for _, text in cut("\n".join(hashes))).split() == hashes


@pytest.mark.parametrize(
    "unit",
    ['{"a":', "[", '["', '\\"', " '", "a,", '"\n', " ", "|", "-", "```\n", "def f():\n ", "a("],
)
def test_broken_structure_is_cut_like_any_text(unit):
    text = '{"start": ' + unit * (100_000 // len(unit)) + " finish"
    pieces = cut(text)
    assert "finish" in pieces[-1][1] and all(len(" ".join(t.split())) < 5000 for _, t in pieces)
