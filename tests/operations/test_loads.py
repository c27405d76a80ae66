"""What an ingestion log says of a table."""

from datetime import date, datetime

import pytest

from planner.domain.signs import Weight
from planner.operations.triage.loads import Load, by_table, load_signs

ORDERS, OLD_ORDERS, MODEL = '"db"."raw"."orders"', '"db"."old"."orders"', '"db"."w"."refunds"'
REFUNDS = '"db"."raw"."refunds"'


def run(day, rows=100, status="success", at=None, table="raw.orders"):
    return Load(table, date(2025, 3, day), status, rows, datetime(2025, 3, *(at or (day, 1))))


@pytest.mark.parametrize(
    ("loads", "now", "faults"),
    [
        ([run(9), run(10), run(11)], (11, 2), ""),
        ([run(9), run(10), run(11, 0)], (11, 2), "empty"),
        ([run(11), run(10, 0), run(9)], (11, 2), ""),
        ([run(10), run(11, 0), run(11, at=(11, 3))], (11, 4), ""),
        ([run(10), run(11, 0, "FAILED"), run(11, status="Succeeded", at=(11, 3))], (11, 4), ""),
        # A late repair of an earlier day is not the latest run, whichever way it went.
        ([run(11, 0), run(10, at=(11, 5))], (11, 6), "empty"),
        ([run(11), run(10, 0, at=(11, 5))], (11, 6), ""),
        ([run(10), run(11, 40, "timed out")], (11, 2), "load_failed"),
        ([run(10), run(11, None, "running")], (11, 2), "not_loaded"),
        ([run(10), run(11, None)], (11, 2), ""),
        ([run(10), run(11, 0, "green")], (11, 2), "empty"),
        ([run(8), run(9), run(10), run(11, 20)], (11, 2), "low"),
        ([run(9), run(10)], (11, 2), ""),
        ([run(9), run(10)], (11, 9), "not_loaded"),
        ([run(9), run(10), run(11, table="raw.refunds")], (11, 2), "not_loaded"),
        # Dated by the day that it loads.
        ([run(9, at=(10, 1)), run(10, at=(11, 1))], (11, 23), ""),
        ([run(3), run(10), run(15, table="raw.refunds")], (15, 9), ""),
        # It has no weekends, and the 22nd is a Saturday.
        ([run(day) for day in range(3, 22) if day % 7 not in (1, 2)], (23, 9), ""),
        ([run(day) for day in range(3, 22) if day % 7 not in (1, 2)], (24, 9), "not_loaded"),
    ],
)
def test_only_the_latest_load_is_judged(loads, now, faults):
    log, _ = by_table(loads, [ORDERS, REFUNDS], [ORDERS, REFUNDS])
    signs = load_signs(ORDERS, log, datetime(2025, 3, *now))
    assert " ".join(sign.symptom for sign in signs if sign.weight is Weight.FAULT) == faults


def test_a_name_is_matched_in_any_case_and_never_guessed_between_two_sources():
    names = ["RAW.Orders", '"db"."old"."orders"', " refunds ", "orders", "elsewhere.refunds"]
    sources = [ORDERS, OLD_ORDERS, REFUNDS]
    log, unclear = by_table([run(1, table=name) for name in names], [*sources, MODEL], sources)
    assert {key: [load.table for load in loads] for key, loads in log.items()} == {
        key: [name] for key, name in zip(sources, names, strict=False)
    }
    assert unclear == ["orders"]
