import pytest

from backstory.documents.files import read_file
from backstory.documents.visible import visible_text


@pytest.fixture
def read(tmp_path):
    """The text of a file, as the server goes on to cut it."""

    def run(name, data, encoding=None):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        reading = read_file(tmp_path / name, encoding)
        assert not reading.left_out
        return visible_text(name, reading.text).strip()

    return run
