from datetime import date

import pytest

from tests.contracts.consumers.world import found, notice, registry

RENAME = registry(deprecations=[notice(column="amount", replaced_by="amount_usd")])
BOTH = "price AS amount, price AS amount_usd"
DROPPED = "[[price AS amount, |]]price AS amount_usd"
LATE = date(2025, 3, 21)


def project(columns, read="id"):
    return {
        "orders": f"full SELECT id, {columns} FROM src.sales",
        "sums": f"full SELECT {read} FROM w.orders",
    }


@pytest.mark.parametrize(
    ("models", "step", "is_proven"),
    [
        (project("price AS amount", "amount"), "expand", False),
        (project(BOTH, "amount"), "migrate", True),
        (project("price AS amount, price * 2 AS amount_usd", "amount"), "migrate", False),
        (project(BOTH, "amount_usd"), "contract", True),
        (project("price AS amount_usd"), "done", False),
    ],
)
def test_the_step_follows_from_the_columns_and_their_readers(judge, models, step, is_proven):
    (migration,) = judge(models, RENAME).migrations
    assert (migration.step, migration.is_proven, migration.is_overdue) == (step, is_proven, False)


def test_an_unfinished_rename_is_overdue_after_its_date(judge):
    assert found(judge(project(BOTH), RENAME, today=LATE)) == {"migration-overdue:orders.amount": "warning"}
    assert found(judge(project(DROPPED), RENAME, today=LATE)) == {}


def test_the_old_column_stays_while_the_notice_runs_even_if_the_notice_is_deleted(judge):
    for now in (RENAME, registry()):
        assert found(judge(project(DROPPED), now, base=RENAME)) == {"notice-running:orders.amount": "error"}


def test_stored_rows_that_disagree_draw_a_warning_and_keep_the_old_column(judge):
    assert found(judge(project(BOTH), RENAME, differing=3)) == {"columns-disagree:orders.amount": "warning"}
    for now in (RENAME, registry()):
        judgement = judge(project(DROPPED), now, base=RENAME, today=LATE, differing=3)
        assert found(judgement) == {"columns-disagree:orders.amount": "error"}


def test_the_change_that_mends_the_new_column_is_not_judged_by_the_old_rows(judge):
    judgement = judge(project("price AS amount, price [[* 2|]] AS amount_usd"), RENAME, differing=3)
    assert (found(judgement), judgement.migrations[0].differing_rows) == ({}, None)


def test_a_mistyped_deprecation_is_pointed_out(judge):
    (finding,) = judge(project("price AS amount"), registry(deprecations=[notice(column="amont")])).findings
    assert "Did you mean amount?" in finding.message
