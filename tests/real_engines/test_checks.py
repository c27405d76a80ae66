"""`contracts check` in a warehouse."""

from tests.checking import FILES, MODELS, assert_table_is_checked_and_split


def test_a_table_is_checked_split_and_recorded_on_postgres(postgres, capfd):
    postgres.build(FILES, **MODELS)
    assert_table_is_checked_and_split(postgres, capfd)


def test_a_table_is_checked_split_and_recorded_on_spark(spark, capfd):
    spark.build(FILES, **MODELS)
    assert_table_is_checked_and_split(spark, capfd)
