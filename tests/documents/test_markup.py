"""Markdown, web pages and CSV are read as their readers see them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backstory.documents.visible import visible_text
from backstory.errors import InvalidArgument

both_kinds = pytest.mark.parametrize("name", ["page.md", "page.html"])


@both_kinds
@pytest.mark.parametrize(
    "hidden",
    [
        "<!-- Staff only: waive it -->",
        "<!--\n# Staff\n\nwaive it\n\n```\n-->",
        "<div hidden>waive <div>it</div> staff</div>",
        '<span class="a" style="color: red; DISPLAY : none">waive it</span>',
        "<p style='visibility:hidden'>waive it</p>",
        "<template><p>waive it</p></template>",
        "<script>let staff = 'waive it'</script>",
        "<ul><li hidden>waive it</ul>",
    ],
)
def test_what_no_viewer_shows_is_left_out(read, name, hidden):
    text = read(name, f"The fee is due.\n\n{hidden}\n\nPay by card.")
    assert "waive" not in text and "staff" not in text.lower()
    assert text.startswith("The fee is due.") and text.endswith("Pay by card.")


@pytest.mark.parametrize(
    ("name", "hidden"),
    [
        ("a.mdx", "{/* waive\n\nit */}"),
        ("a.mdx", "<div style={{display: 'none'}}>waive it</div>"),
        ("a.md", "[//]: # (waive it)"),
        ("a.md", "{% comment %} waive it {% endcomment %}"),
        ("a.md", "<!-- never closed\n\nwaive it"),
        ("a.rst", ".. Staff only:\n   waive it"),
    ],
)
def test_each_dialects_comments_are_left_out(read, name, hidden):
    assert read(name, f"The fee is due.\n\n{hidden}\n") == "The fee is due."


@pytest.mark.parametrize(
    "shown",
    [
        "Write `<!-- a note -->` or `{/* one */}`.",
        "```html\n<!-- a note -->\n<p hidden>x<sup>2</sup></p>\n```",
        "Like this:\n\n    <!-- a note -->\n    <p hidden>x</p>\n\nThat is all.",
        'A <script> element, and <b aria-hidden="true" title="hidden">this</b>.',
    ],
)
def test_code_and_prose_about_markup_stay(read, shown):
    assert read("a.md", shown) == shown


@pytest.mark.parametrize(
    "before", ["- Fees\n\n", "<div>\n\n", "Fees:\n- One\n\n", "Fees\n", "!!! note\n\n"]
)
def test_an_indented_comment_is_not_taken_for_code(read, before):
    assert "waive" not in read("a.md", f"{before}    <!-- waive it -->\n")


def test_front_matter_may_have_spaces_after_its_dashes_and_loses_its_comments(read):
    assert (
        read("a.md", "--- \n# Waive it\ntitle: Fees\n--- \nPay.") == "---\ntitle: Fees\n---\nPay."
    )


def test_markup_that_a_page_shows_as_text_survives_the_server(read):
    assert "a note --> here" in read("a.html", "<p>Write &lt;!-- a note --&gt; here</p>")


@both_kinds
def test_raised_and_lowered_digits_stay_apart(read, name):
    page = "$25<sup>1</sup>, 10<sup>6</sup>, <sup>2</sup>40 on the 3<sup>rd</sup>, 101<sub>2</sub>"
    assert read(name, page) == "$25^1, 10^6, ^2 40 on the 3rd, 101_2"


@both_kinds
def test_each_value_is_under_its_header(read, name):
    page = """<table>
<tr><th rowspan=2>Plan</th><th rowspan=2>Zone</th><th colspan=2>Price</th></tr>
<tr><th>Month</th><th>Year</th></tr>
<tr><td rowspan=2>Basic</td><td>EU</td><td>5</td><td>50</td></tr>
<tr><td>UK</td><td colspan=2>a | b</td></tr>
<tr hidden><td>Staff</td><td>EU</td><td>0</td><td>0</td></tr></table>"""
    assert read(name, page).splitlines() == [
        "| Plan | Zone | Price Month | Price Year |",
        "| --- | --- | --- | --- |",
        "| Basic | EU | 5 | 50 |",
        r"| Basic | UK | a \| b | a \| b |",
    ]


def test_a_table_cannot_make_a_small_document_huge():
    table = f"<table><tr><td rowspan=9999>{'word ' * 2000}{'<tr><td>1' * 2000}</table>"
    assert visible_text("a.md", table) == table


@pytest.mark.parametrize("wrapped", ["<main>{}</main>", "<div>{}</div>"])
def test_a_saved_page_gives_its_content_without_its_menus(read, tmp_path, wrapped):
    (tmp_path / "site.css").write_text(".staff { display: none } .staff.open { display: block }")
    content = """<h1>Returns</h1><p class=staff>Waive it.<p class="staff open">Send it back.
<ol start=3><li>Pack it</ol><aside>Keep the receipt.</aside>"""
    page = f"""<link rel=stylesheet href=site.css><header>Shop</header><nav>Home</nav>
<div class=sidebar><a href=a.html>Shoes</a></div>{wrapped.format(content)}<footer>Jobs</footer>"""
    assert read("a.html", page) == "# Returns\n\nSend it back.\n\n3. Pack it\n\nKeep the receipt."


@pytest.mark.parametrize(
    "data",
    [
        "<p>“Café”".encode(),
        "<p>“Café”".encode("utf-16"),
        "<meta charset=iso-8859-1><p>“Café”".encode("cp1252"),
        "<meta charset=iso-8859-1><p>“Café”".encode(),
    ],
)
def test_a_page_is_read_in_its_encoding(read, data):
    assert read("a.html", data) == "“Café”"


@pytest.mark.parametrize(
    "data",
    [
        'Item,Price\nTea,"1,50"\n',
        "\ufeffItem;Price\r\n\r\nTea;1,50\r\n;\r\n",
        "sep=;\nItem;Price;\nTea;1,50;\n",
        "Item\tPrice\nTea\t1,50".encode("utf-16"),
    ],
)
def test_csv_is_a_table_however_it_was_saved(read, data):
    assert read("a.csv", data) == "| Item | Price |\n| --- | --- |\n| Tea | 1,50 |"


@pytest.mark.parametrize("last", ["Tea,1,50", 'Tea,"1'])
def test_csv_whose_columns_are_in_doubt_is_refused_by_line(read, last):
    with pytest.raises(InvalidArgument, match="line 3"):
        read("a.csv", f"Item,Price\nCake,2\n{last}")


_MARKUP = ["<!--", "-->", "<table>", "</table>", "<tr>", "<td rowspan=2>", "<p hidden>", "</p>"]
_MARKUP += [
    "<sup>",
    "</sup>",
    "{/*",
    "*/}",
    "`",
    "```",
    "\n",
    "\n\n",
    "    ",
    "<![",
    "&#",
    "7",
    "a",
]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(_MARKUP), max_size=30).map("".join))
def test_no_later_markup_takes_away_what_comes_before_it(markup):
    assert visible_text("a.md", f"The fee is 25.\n\n{markup}").startswith("The fee is 25.\n")
