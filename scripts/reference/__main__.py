from scripts.reference.pages import ROOT, pages
from scripts.reference.surface import RELEASED, surface

for path, text in pages().items():
    (ROOT / path).write_text(text)
# Lines are only ever added: each is a promise.
promised = set(RELEASED.read_text().splitlines()) | surface()
RELEASED.write_text("".join(f"{line}\n" for line in sorted(promised)))
