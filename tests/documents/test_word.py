"""Word documents are read as Word shows them."""

from tests.documents.made_up import paragraph, run, word_file

RAISED = '<w:vertAlign w:val="superscript"/>'
NUMBERING = """<w:abstractNum w:abstractNumId="0">
<w:lvl w:ilvl="0"><w:start w:val="1"/><w:lvlText w:val="%1."/></w:lvl>
<w:lvl w:ilvl="1"><w:start w:val="1"/><w:numFmt w:val="lowerLetter"/><w:lvlText w:val="%1(%2)"/>
</w:lvl></w:abstractNum>
<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>
<w:num w:numId="2"><w:abstractNumId w:val="0"/>
<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride></w:num>"""


def item(*runs, level=0, of=1, look=""):
    place = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{of}"/></w:numPr>'
    return paragraph(*runs, look=place + look)


def test_hidden_and_deleted_text_is_left_out(read):
    styles = '<w:style w:styleId="Staff"><w:rPr><w:vanish/></w:rPr></w:style>'
    data = word_file(
        paragraph("The fee is ", run("waived, not ", "<w:vanish/>"), f"<w:ins>{run('25')}</w:ins>"),
        paragraph(f"<w:del>{run('It was 20.')}</w:del>", run("A", '<w:rStyle w:val="Staff"/>')),
        paragraph(
            "Waive it.", run("Pay.", '<w:vanish w:val="0"/>'), look='<w:pStyle w:val="Staff"/>'
        ),
        styles=styles,
    )
    assert read("a.docx", data) == "The fee is 25\n\nPay."


def test_raised_digits_and_footnotes_stay_apart(read):
    note = '<w:r><w:footnoteReference w:id="7"/></w:r>'
    data = word_file(
        paragraph("$25", run("1", RAISED), " for 10", run("6", RAISED), " or 30", note),
        footnotes=f'<w:footnote w:id="7">{paragraph("Without tax.")}</w:footnote>',
    )
    assert read("a.docx", data) == "$25^1 for 10^6 or 30^[1]\n\n[1] Without tax."


def test_a_list_goes_on_after_a_paragraph_until_it_is_restarted(read):
    body = [item(look="<w:sectPr/>"), item("One"), item("Two"), item("Part", level=1)]
    body += [paragraph("Aside"), item("Three"), item("Anew", of=2)]
    text = read("a.docx", word_file(*body, numbering=NUMBERING))
    assert text.split("\n\n") == ["1. One", "2. Two", "2(a) Part", "Aside", "3. Three", "1. Anew"]


def test_each_value_is_under_its_header(read):
    def cell(text, look=""):
        return f"<w:tc><w:tcPr>{look}</w:tcPr>{paragraph(text)}</w:tc>"

    rows = [
        cell("Plan") + cell("Zone") + cell("Price"),
        cell("Basic", '<w:vMerge w:val="restart"/>') + cell("EU") + cell("5"),
        cell("", "<w:vMerge/>") + cell("UK") + cell("6"),
        cell("Any other", '<w:gridSpan w:val="2"/>') + cell("7"),
    ]
    table = "".join(f"<w:tr>{row}</w:tr>" for row in rows)
    assert read("a.docx", word_file(f"<w:tbl>{table}</w:tbl>")).splitlines()[2:] == [
        "| Basic | EU | 5 |",
        "| Basic | UK | 6 |",
        "| Any other | Any other | 7 |",
    ]
