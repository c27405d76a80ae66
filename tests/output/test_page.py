import pytest

from planner.output.escaping import clean
from planner.output.page import wrap


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[bold]é 日本[/]", "[bold]é 日本[/]"),
        ("\x1b]0;title\x07", "\\x1b]0;title\\x07"),
        ("a\rb\x9b2J\x00", "a\\rb\\x9b2J\\x00"),
        ("a\u202eb\u2028c\ud800", "a\\u202eb\\u2028c\\ud800"),
        ("two\r\nlines", "two\nlines"),
    ],
)
def test_what_a_terminal_would_obey_is_spelled_out(text, expected):
    assert clean(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("one two three", ["one two", "three"]),
        ("'a  b'", ["'a  b'"]),
        ("shop.order_counts", ["shop.", "order_", "counts"]),
        ("日本語日本語日本", ["日本語日本", "語日本"]),
    ],
)
def test_text_breaks_at_the_most_natural_place_that_fits(text, expected):
    assert wrap(text, 10) == expected
