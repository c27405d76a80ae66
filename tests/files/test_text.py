import pytest

from planner.domain.errors import PlannerError
from planner.files.text import read_text

TEXT = "SELECT 'é日本'\nFROM t\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_text_is_the_same_however_it_was_saved(tmp_path, encoding, ending):
    path = tmp_path / "a.sql"
    path.write_bytes(TEXT.replace("\n", ending).encode(encoding))
    assert read_text(path) == TEXT


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a\nb é\n".encode("cp1252"), r"a.sql:2: this is not UTF-8 text. Save the file as UTF-8"),
        (b"\xef\xbb\xbfa\n\xe9", "a.sql:2: this is not UTF-8 text"),
        ("a\nb".encode("utf-16")[:-1], "a.sql:2: this is not UTF-16-LE text"),
        (b"PK\x03\x04\0\0", "a.sql: this is not a text file"),
        (b"x" * 2049, "a.sql: the file is over the limit of 2 KiB"),
    ],
)
def test_what_is_not_text_of_a_sane_size_is_refused(tmp_path, data, message):
    (tmp_path / "a.sql").write_bytes(data)
    with pytest.raises(PlannerError, match=message):
        read_text(tmp_path / "a.sql", max_bytes=2048)


@pytest.mark.parametrize(("name", "message"), [("gone.sql", "no such file"), (".", "it is a directory")])
def test_a_path_that_is_no_file_is_named(tmp_path, name, message):
    with pytest.raises(PlannerError, match=message):
        read_text(tmp_path / name)
