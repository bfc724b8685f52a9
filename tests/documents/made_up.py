"""Writes small Word and PDF files."""

import io
import zipfile

_NAMESPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*runs, look=""):
    inside = "".join(one if one.startswith("<") else run(one) for one in runs)
    return f"<w:p><w:pPr>{look}</w:pPr>{inside}</w:p>"


def word_file(*body, **parts):
    """`parts` are such as `styles` and `numbering`."""
    parts["document"] = f"<w:body>{''.join(body)}</w:body>"
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as package:
        for name, inside in parts.items():
            package.writestr(f"word/{name}.xml", f"<w:{name} {_NAMESPACE}>{inside}</w:{name}>")
    return data.getvalue()


def text(x, y, words, size=10, font="Plain"):
    """`y` is from the top of the page."""
    return f"BT /{font} {size} Tf {x} {800 - y} Td ({words}) Tj ET"


def rule(x, y, to_x, to_y):
    return f"{x} {800 - y} m {to_x} {800 - to_y} l S"


def pdf_file(*pages, catalog="", rotation=0):
    """A page is a list of what it draws. In the font Plain, the codes 1 and 2 are ligatures."""
    font = "/Type /Font /Subtype /Type1 /BaseFont"
    nameless = " ".join(f"/glyph{code}x" for code in range(32, 127))
    fonts = (
        f"/Plain <<{font} /Helvetica /Encoding <</Differences [1 /fi /fl]>> >> "
        f"/Bold <<{font} /Helvetica-Bold>> "
        f"/Nameless <<{font} /Helvetica /Encoding <</Differences [32 {nameless}]>> >>"
    )
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        f"<</Type /Catalog /Pages 2 0 R {catalog}>>",
        f"<</Type /Pages /Kids [{kids}] /Count {len(pages)}>>",
    ]
    for drawn in map("\n".join, pages):
        objects += [
            f"<</Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents {len(objects) + 2} 0 R"
            f" /Rotate {rotation} /Resources <</Font <<{fonts}>> >> >>",
            f"<</Length {len(drawn)}>> stream\n{drawn}\nendstream",
        ]
    body = "".join(f"{number} 0 obj {one} endobj\n" for number, one in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer <</Root 1 0 R>>\n%%EOF".encode("latin-1")
