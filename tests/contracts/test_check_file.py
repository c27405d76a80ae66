"""Files as people save them, against a contract. No row is lost, and none is misread."""

import csv
import gzip
import json
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

from planner.contracts.checks.file import check_file
from planner.contracts.checks.findings import Assignment
from planner.contracts.rules.findings import Waiver
from planner.contracts.rules.registry import Registry
from planner.domain.contract import Bound, Contract, ContractColumn, Reference, Version
from planner.domain.errors import PlannerError

ORDERS = Contract(
    "orders",
    Version(1),
    "shop.orders",
    (
        ContractColumn("order_id", "INT"),
        ContractColumn("day", "DATE", required=True),
        ContractColumn("amount", "DECIMAL(9, 2)", required=True, minimum=Bound(Decimal(0))),
        ContractColumn("note", "TEXT"),
    ),
    grain=("order_id",),
)
CLEAN = (
    "order_id,day,amount,note\n1,2024-01-02,1234.50,café\n2,2024-01-31,-3.00,\n3,2024-02-03,7.25,two words\n"
)
PASSED = "order_id,day,amount,note\n1,2024-01-02,1234.50,café\n3,2024-02-03,7.25,two words\n"
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def check(content, name="orders.csv", contract=ORDERS, references=None, waivers=(), **spelling):
        if content is not None:
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        assignment = Assignment(
            Registry(waivers=waivers), contract, "duckdb", datetime(2024, 2, 4, tzinfo=UTC), True, "out"
        )
        return check_file(assignment, Path(name), references, spelling)

    return check


def faults(found):
    return {entry.id: entry.lines for entry in found.entries if entry.status != "passed"}


def held(name="orders.quarantined.csv"):
    with Path("out", name).open(newline="") as file:
        return list(csv.DictReader(file))


def dates(*spelled):
    text = CLEAN
    for iso, other in zip(("2024-01-02", "2024-01-31", "2024-02-03"), spelled, strict=True):
        text = text.replace(iso, other)
    return text


SAVED = {
    "clean": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r", 1).replace("café\n", "café\r\n").rstrip(),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": "sep=;\n" + SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "quoted decimal commas": CLEAN.replace("1234.50", '"1234,5"')
    .replace("-3.00", "-3")
    .replace("7.25", '"7,25"'),
    "thousands": CLEAN.replace("1234.50", '"1,234.50"'),
    "header in words": CLEAN.replace("order_id,day,amount", "Order ID ,DAY,Amount"),
    "title and empty rows": "Orders, by day,,\n\n"
    + CLEAN.replace("\n2,", "\n\n,,,\n  \n2,")
    + '"","","",""\n',
    "spaces and trailing separators": CLEAN.replace(",", ", ").replace("\n", ",\n"),
    "rows alone end in a separator": CLEAN.replace("\n", ",\n").replace("note,", "note"),
    "day first": dates("02/01/2024", "31/01/2024", "03/02/2024"),
    "month first": dates("1/2/2024", "1/31/2024", "2/3/2024"),
    "other dates": dates("02.01.2024", "31 Jan 2024", "2024/02/03 00:00:00"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_file_as_saved_reads_like_a_clean_one(check, saved):
    found = check(SAVED[saved])
    assert (list(faults(found)), found.rows, found.failing_rows) == (["range:amount"], 3, 1)
    assert Path("out/orders.passed.csv").read_text() == PASSED


@pytest.mark.parametrize(
    ("content", "cause", "settled", "first"),
    [
        ("1;2024-01-02;1,230;\n", "orders.csv:2: 1,230 can be a fraction or thousands", {"decimal": "comma"}, "1,2024-01-02,1.23,"),
        ("1;01/02/2024;1;\n", "whether 01/02/2024 has the day or the month first", {"date_order": "dmy"}, "1,2024-02-01,1.00,"),
        ("1;01/13/2024;1;\n2;13/01/2024;1;\n", "line 3 has the day first, and line 2 the month", {"date_order": "mdy"}, "1,2024-01-13,1.00,"),
    ],
)  # fmt: skip
def test_what_is_ambiguous_is_asked_and_not_guessed(check, content, cause, settled, first):
    assert cause in check("order_id;day;amount;note\n" + content).complaint
    assert not Path("out").exists()
    check(None, **settled)
    assert Path("out/orders.passed.csv").read_text().splitlines()[1] == first


def test_every_row_is_passed_on_or_set_aside_with_its_reasons_and_its_text(check):
    lines = [
        b"0,2024-01-01,1.00,above",
        b"order_id,day,amount,note",
        b'1,2024-01-01,1.00,"two',
        b'lines"',
        b"2,2024-01-01,1,50,too many",
        b'3,2024-01-01,1.00,"never closed',
        b'4,2024-01-01,2.00,"after, it"',
        b"5,2024-01-01",
        b"6,2024-01-01,1.00,caf\xe9",
        b"7,2024-02-30,1.005,",
        b"8,,-1,",
        b"8.0,2024-01-01,1,",
        b'9,2024-01-01,1,5" pipe',
    ]
    found = check(b"\n".join(lines))
    assert [(int(row["_line"]), row["_reasons"], row["_text"]) for row in held()] == [
        (1, "the row is malformed: it lies above the header", "0,2024-01-01,1.00,above"),
        (5, "the row is malformed: it has 5 fields, and the header 4", "2,2024-01-01,1,50,too many"),
        (6, "the row is malformed: a quote is not closed, or text follows it", '3,2024-01-01,1.00,"never closed'),
        (8, "the row is malformed: it has 2 fields, and the header 4", "5,2024-01-01"),
        (9, "the row is malformed: it is not UTF-8 text (save the file as UTF-8, or pass --encoding)", "6,2024-01-01,1.00,caf\\xe9"),
        (10, "day is not of the type DATE (write it like 2024-01-31); amount is not of the type DECIMAL(9, 2)", ""),
        (11, "order_id is repeated; day is NULL; amount is not at least 0", ""),
        (12, "order_id is repeated", ""),
    ]  # fmt: skip
    assert (held()[5]["day"], held()[5]["amount"]) == ("2024-02-30", "1.005")
    assert [row["note"] for row in held("orders.passed.csv")] == ["two\nlines", "after, it", '5" pipe']
    assert (found.rows, found.failing_rows, faults(found)["malformed"]) == (11, 8, [1, 5, 6, 8, 9])


def test_a_later_file_of_the_same_name_loses_nothing_that_was_set_aside(check):
    for amount in ("-1", "-1", "-2"):
        check(
            gzip.compress(CLEAN.replace("-3.00", amount).encode("cp1252")), "orders.csv.gz", encoding="cp1252"
        )
    assert sorted(path.name for path in Path("out").iterdir()) == ["orders.passed.csv", "orders.quarantined.1.csv", "orders.quarantined.csv"]  # fmt: skip
    assert (held("orders.quarantined.1.csv")[0]["amount"], held()[0]["amount"]) == ("-1", "-2")


def test_a_missing_column_fails_every_row_unless_waived_and_an_extra_one_is_kept(check):
    found = check(CLEAN.replace("note", 'it\'s "new"'))
    assert set(faults(found)) == {"column-missing:note", 'column-extra:it\'s "new"', "range:amount"}
    assert [row['it\'s "new"'] for row in held()] == ["café", "", "two words"]
    found = check(None, waivers=[Waiver("column-missing:orders.note", "moving", "data", date(2024, 2, 4))])
    assert (found.quarantine.passed_rows, held("orders.passed.csv")[0]['it\'s "new"']) == (2, "café")


def test_json_lines_pass_on_as_they_were_written(check):
    good = ['{"order_id": 1, "day": "2024-01-02", "amount": 1.230, "note": "a,\\"b\\""}', '{"Order_ID":2,"day":"2024-01-02","amount":"2"}']  # fmt: skip
    bad = ['{"order_id": 3, "day": ', "[1]", '{"order_id": 4.5, "day": null, "amount": 1, "x": 1}']
    found = check("\ufeff" + "\r\n".join([good[0], "", *bad, good[1]]), "orders.jsonl")
    assert faults(found) == {
        "column-extra:x": [],
        "malformed": [3, 4],
        "type:order_id": [5],
        "not_null:day": [5],
    }
    assert Path("out/orders.passed.jsonl").read_text().splitlines() == good
    rows = map(json.loads, Path("out/orders.quarantined.jsonl").read_text().splitlines())
    assert [row["_text"] for row in rows] == [line.strip() for line in bad]


def test_parquet_may_store_a_wider_type_but_not_another_kind(check):
    rows = "(1, DATE '2024-01-02', 1.5::DOUBLE, ' a '), (9000000000, DATE '2024-01-02', 1, ''), (3, DATE '2024-01-02', 0.125, '')"
    duckdb.execute(f"COPY (FROM (VALUES {rows}) AS t(order_id, day, amount, note)) TO 'o[1].parquet'")
    found = check(None, "o[1].parquet")
    assert faults(found) == {"column-retyped:amount": [], "type:order_id": [2], "type:amount": [3]}
    passed, quarantined = (
        duckdb.sql(f"FROM 'out/*.{part}.parquet'").fetchall() for part in ("passed", "quarantined")
    )
    assert passed == [(1, date(2024, 1, 2), Decimal("1.50"), " a ")]
    assert [(row[0], row[2]) for row in quarantined] == [(2, 9000000000), (3, 3)]


def test_a_contract_can_give_the_order_of_dates_and_only_logical_types(check):
    columns = (
        ContractColumn("day", logical_type="date", format="MM/dd/yyyy"),
        ContractColumn("amount", logical_type="number"),
    )
    contract = replace(ORDERS, columns=columns, grain=())
    assert faults(check("day,amount\n01/02/2024,1.5\n01/03/2024,x\n", contract=contract)) == {
        "type:amount": [3]
    }
    assert held("orders.passed.csv") == [{"day": "2024-01-02", "amount": "1.5"}]
    duckdb.execute("COPY (SELECT 'soon' AS day, 12345678901234567.89 AS amount) TO 'o.parquet'")
    assert faults(check(None, "o.parquet", contract=contract)) == {"column-retyped:day": []}
    assert duckdb.sql("SELECT amount FROM 'out/o.passed.parquet'").fetchall() == [
        (Decimal("12345678901234567.89"),)
    ]


def test_references_are_found_by_name_in_any_format_or_in_the_file_itself(check):
    links = (Reference(("note",), "shop.notes", ("text",)), Reference(("parent",), "orders", ("order_id",)))
    contract = replace(ORDERS, columns=(ContractColumn("order_id", "INT"), ContractColumn("parent", "INT"), ContractColumn("note", "TEXT")), references=links)  # fmt: skip
    found = check("order_id,parent,note\n1,,a\n2,1,b\n3,9,\n", contract=contract)
    assert [entry.status for entry in found.entries if entry.kind == "reference"] == ["skipped", "failed"]
    Path("refs").mkdir()
    with pytest.raises(PlannerError, match=r"refs has no file for shop\.notes"):
        check(None, contract=contract, references=Path("refs"))
    Path("refs/Notes.jsonl").write_text('{"text": "a"}\n{"text": "a"}\n{"text": null}\n')
    found = check(None, contract=contract, references=Path("refs"))
    assert (faults(found), found.rows) == ({"reference:note": [3], "reference:parent": [4]}, 3)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("orders.csv", None, "there is no such file"),
        ("orders.csv", "\n", "the file is empty"),
        ("orders.csv", "1,2024-01-02,3,x\n", "no header was found"),
        ("orders.csv", "day,Day\n", "the columns day and Day both stand for day"),
        ("orders.csv.gz", "day\n", "cannot be read"),
        ("orders.xlsx", "PK", "Save it as .csv"),
        ("orders.json", '[{"day": null}]', "one object on each line"),
        ("orders.parquet", "day\n", "cannot be read"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(check, name, content, message):
    with pytest.raises(PlannerError, match=f"^{name}: .*{message}"):
        check(content, name)
