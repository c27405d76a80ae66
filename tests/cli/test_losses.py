"""What the command line says and asks when history would be lost."""

import pytest

from tests.applies.test_history import FILTERED, PER_DAY, PURGE, QUERY, SALES, early
from tests.applies.test_rollback import ledger
from tests.cli.test_approval import QUESTION, Terminal
from tests.warehouse import daily

CHOICE = r"\[a\]ccept the loss or \[q\]uit\? "


@pytest.fixture
def purged(warehouse):
    warehouse.build(sales=SALES, per_day=PER_DAY)
    warehouse.sql(PURGE)
    warehouse.write(sales=FILTERED)
    return warehouse


def test_yes_is_no_decision_and_each_format_says_what_would_go(purged, run):
    for form in ("text", "markdown", "html"):
        code, out, _ = run(
            "apply", "--yes", "-p", purged.root, "--execution-time", purged.now, "--format", form
        )
        said = " ".join(out.replace("\\", "").replace("`", "").split())
        assert (code, early(purged)) == (1, (10,))
        assert "Stopped before history is lost: prod is unchanged." in said
        assert "w.sales has 10 rows for 2025-03-01 to 2025-03-02" in said
        assert "--keep-history w.sales --keep-history w.per_day" in said


def test_the_prompt_asks_for_each_model_and_goes_on(purged):
    terminal = Terminal(purged)
    terminal.answer(QUESTION, "y")
    terminal.answer(CHOICE, "y")
    terminal.answer(CHOICE, "keep all")
    terminal.answer("Reason: ", "The source keeps eight days.")
    assert (terminal.finish(), early(purged)) == (0, (10,))
    assert "The old rows were kept" in " ".join(terminal.text().split())
    assert {each.reason for each in ledger(purged).releases[0].decisions} == {"The source keeps eight days."}


def test_a_rollback_asks_too(warehouse):
    sales = daily(QUERY, kind="forward_only true")
    warehouse.build(sales=sales)
    warehouse.write(sales=sales.replace("units", "units * 2 AS units"))
    warehouse.apply()
    warehouse.run_until(13)
    warehouse.sql("DELETE FROM src.sales WHERE day < '2025-03-12'")
    terminal = Terminal(warehouse, command="rollback")
    terminal.answer(r"shall prod return to \w+\? \[y/N\]: ", "y")
    terminal.answer(CHOICE, "a")
    terminal.answer("Reason: ", "Better none than wrong ones.")
    assert terminal.finish() == 0
    assert warehouse.sql("SELECT COUNT(DISTINCT day) FROM w.sales") == [(10,)]
