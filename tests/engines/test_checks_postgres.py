"""`contracts check` with Postgres as warehouse and state store."""

from tests.checking import FILES, MODELS, assert_table_is_checked_and_split


def test_a_table_is_checked_split_and_recorded(postgres, capfd):
    postgres.build(FILES, **MODELS)
    assert_table_is_checked_and_split(postgres, capfd)
