import pytest
from sqlglot import exp

from planner.analysis.sql.time_macros import display, placeholder, template
from tests.analysis.sql.warehouse import parse


@pytest.mark.parametrize(
    ("expression", "shown"),
    [
        (parse('"o"."ds" BETWEEN @start_date AND @end_dt /* why */'), "o.ds BETWEEN @start_date AND @end_dt"),
        (parse('"order" + "unit price"'), '"order" + "unit price"'),
        (exp.DateStrToDate(this=placeholder("end_ds")), "@end_date"),
        (placeholder("execution_epoch"), "@execution_epoch"),
        (template("logs/{start}.csv", ["start_text"]), "'logs/{start}.csv'"),
    ],
)
def test_sql_is_shown_as_its_author_would_type_it(expression, shown):
    assert display(expression, "duckdb") == shown
