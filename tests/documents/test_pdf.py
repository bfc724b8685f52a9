"""PDFs are read as their pages look."""

import pytest

from backstory.documents.files import read_file
from backstory.errors import InvalidArgument
from backstory_memory.documents.markdown import split_document
from tests.documents.made_up import pdf_file, rule, text

LEFT = [
    "Orders leave our warehouse on the",
    "next working day, and reach most",
    "towns within three days. A parcel",
]
RIGHT = [
    "that is late by more than a week is",
    "sent again at no cost to the buyer,",
    "who may keep both of the parcels.",
]


def passages(read, *pages, **options):
    return list(split_document(read("a.pdf", pdf_file(*pages, **options))))


def cells(rows, columns=(55, 155, 255), top=115):
    return [
        text(x, top + 20 * number, words)
        for number, row in enumerate(rows)
        for x, words in zip(columns, row, strict=True)
        if words
    ]


@pytest.mark.parametrize("order", [range(6), [0, 3, 1, 4, 2, 5], [3, 4, 5, 0, 1, 2]])
def test_two_columns_are_read_one_after_the_other_however_they_are_drawn(read, order):
    lines = [
        text(x, 100 + 12 * number, line)
        for x, column in ((50, LEFT), (320, RIGHT))
        for number, line in enumerate(column)
    ]
    assert passages(read, [lines[at] for at in order]) == [("page 1", " ".join(LEFT + RIGHT))]


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_a_page_that_was_turned_in_a_viewer_reads_the_same(read, rotation):
    page = [
        text(x, 100 + 12 * number, line)
        for x, column in ((50, LEFT), (320, RIGHT))
        for number, line in enumerate(column)
    ]
    page += [text(50, 300, "Pay by"), text(83, 300, "card"), text(106, 300, "only.")]
    assert passages(read, page, rotation=rotation) == passages(read, page)


def test_lines_are_read_from_the_top_however_they_are_drawn(read):
    page = [text(50, 300, "Then pay."), text(50, 200, "First order."), text(50, 100, "Steps", 18)]
    assert passages(read, page) == [("Steps, page 1", "First order.\n\nThen pay.")]


def test_a_negative_font_size_that_a_matrix_turns_back_is_upright(read):
    draw = "BT /Plain -10 Tf -1 0 0 -1 {} {} Tm ({}) Tj ET".format
    page = [draw(50, 700, "First"), draw(73, 700, "order."), draw(50, 600, "Then pay.")]
    assert passages(read, page) == [("page 1", "First order.\n\nThen pay.")]


def test_a_line_that_is_spread_to_both_margins_stays_whole(read):
    spread = "BT /Plain 10 Tf 50 700 Td [(one) -2224 (one) -2224 (one)] TJ ET"
    below = [text(50, 112 + 12 * number, "one one one one one") for number in range(2)]
    assert passages(read, [spread, *below]) == [("page 1", " ".join(["one"] * 13))]


def test_ligatures_narrow_spaces_and_broken_words(read):
    narrow = "BT /Plain 10 Tf 50 688 Td [(ation) -150 (is) -150 (well-) ] TJ ET"
    page = [text(50, 100, "Con\1guring a \2ag for this well-known applic-"), narrow]
    ((_, words),) = passages(read, [*page, text(50, 124, "known.")])
    assert words == "Configuring a flag for this well-known application is well-known."


def test_a_raised_digit_stays_apart(read):
    page = ["BT /Plain 10 Tf 50 700 Td (The fee is $25) Tj /Plain 6 Tf 4 Ts (1) Tj ET"]
    assert passages(read, page) == [("page 1", "The fee is $25^1")]


def test_passages_have_their_headings_and_the_numbers_that_their_pages_show(read):
    first = [text(50, 80, "Refunds", 18), text(50, 110, "Damaged goods", font="Bold")]
    first += [text(50, 130, "Goods that arrive broken are refunded within")]
    second = [text(50, 80, "14 days. Send us a photo of them.")]
    labels = "/PageLabels <</Nums [0 <</S /r /St 4>> 1 <</S /D>>]>>"
    assert passages(read, first, second, catalog=labels) == [
        (
            "Refunds > Damaged goods, page iv",
            "Goods that arrive broken are refunded within 14 days.",
        ),
        ("Refunds > Damaged goods, page 1", "Send us a photo of them."),
    ]


@pytest.mark.parametrize("sides", [(50, 350), ()])
def test_a_cell_that_spans_rows_is_in_each(read, sides):
    rules = [rule(50, y, 350, y) for y in (100, 120, 160)] + [rule(150, 140, 350, 140)]
    rules += [rule(x, 100, x, 160) for x in (150, 250, *sides)]
    rows = [("Plan", "Zone", "Price"), ("Basic", "EU", "5"), ("", "UK", "6")]
    ((_, table),) = passages(read, rules + cells(rows))
    assert table.splitlines()[2:] == ["| Basic | EU | 5 |", "| Basic | UK | 6 |"]


@pytest.mark.parametrize("is_boxed", [False, True])
def test_rows_without_rules_between_them_keep_their_values(read, is_boxed):
    rules = [rule(50, y, 350, y) for y in (100, 120, 180)]
    rules += [rule(x, 100, x, 180) for x in (50, 150, 250, 350)]
    rows = [("Plan", "Month", "Year"), ("Basic", "5", "50"), ("Plus", "", "70"), ("Pro", "9", "90")]
    ((_, table),) = passages(read, rules * is_boxed + cells(rows))
    assert table.splitlines()[2:] == ["| Basic | 5 | 50 |", "| Plus |  | 70 |", "| Pro | 9 | 90 |"]


def test_a_drawings_frame_is_no_table(read):
    rules = [rule(x, 50, x, 650) for x in (20, 50, 350)] + [rule(20, y, 350, y) for y in (50, 650)]
    rules += [rule(20, y, 50, y) for y in (250, 450)]
    zones = [text(30, y, letter) for y, letter in ((150, "A"), (350, "B"), (550, "C"))]
    labels = [text(60 + 7 * number, 70 + 14 * number, f"pin{number}x") for number in range(36)]
    words = " ".join(words for _, words in passages(read, rules + zones + labels))
    assert [words.count(f"pin{number}x") for number in range(36)] == [1] * 36


def test_text_that_is_not_painted_or_is_off_the_page_is_left_out(read):
    page = [
        text(50, 100, "Pay by card."),
        text(700, 100, "Waive it."),
        "3 Tr",
        text(50, 200, "No."),
    ]
    assert passages(read, page) == [("page 1", "Pay by card.")]


def test_what_cannot_be_read_is_named_and_not_stored(read, tmp_path):
    garbled = [text(50, 100, "7KH$IHH$LV$GXH$DW$RQFH", font="Nameless")]
    for pages in ([garbled], [[rule(0, 0, 9, 9)]]):
        with pytest.raises(InvalidArgument, match="OCR"):
            passages(read, *pages)
    (tmp_path / "a.pdf").write_bytes(pdf_file([text(50, 100, "Pay by card.")], garbled))
    reading = read_file(tmp_path / "a.pdf")
    assert reading.left_out == "these pages need OCR: 2"
    assert list(split_document(reading.text)) == [("page 1", "Pay by card.")]
