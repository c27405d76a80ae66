import pytest

from tests.contracts.consumers.world import consumer, found, registry, statuses

SHOPS = {"shops": "full SELECT id AS shop_id, memo AS region FROM src.sales"}


def orders(columns, rest=""):
    return {"orders": f"full SELECT {columns} FROM src.sales {rest}", **SHOPS}


RENAMED = orders("id, day, price AS [[amount|amount_usd]]")
DOUBLED = orders("id, day, price [[|* 2]] AS amount")
FILTERED = orders("id, day, price AS amount", "[[|WHERE units > 1]]")
ADDED = orders("id, day, price AS amount[[|, units]]")
MOVED = orders("[[id, day|day, id]], price AS amount")
TO_TEXT = orders("id, day, [[price|CAST(price AS TEXT)]] AS amount")
SUM = "SELECT day, SUM(amount) FROM w.orders GROUP BY day"


@pytest.mark.parametrize(
    ("models", "reader", "status"),
    [
        (RENAMED, consumer("orders@1.0", "amount"), "broken"),
        (RENAMED, consumer("orders@1.0", "AMOUNT"), "broken"),
        (RENAMED, consumer("orders@1.0", "id"), "unaffected"),
        (RENAMED, consumer("orders@1.0"), "broken"),
        (RENAMED, consumer(None, models=("w.orders",)), "changed"),
        (RENAMED, consumer(query=SUM), "broken"),
        (RENAMED, consumer(query="SELECT * FROM w.orders"), "broken"),
        (RENAMED, consumer(query="SELECT w.orders.id FROM w.orders"), "unaffected"),
        (RENAMED, consumer(query="WITH o AS (SELECT * FROM w.orders) SELECT id FROM o"), "unaffected"),
        (RENAMED, consumer(query="WITH o AS (SELECT id, amount FROM w.orders) SELECT id FROM o"), "broken"),
        (RENAMED, consumer(query="PIVOT w.orders ON day USING SUM(amount)"), "broken"),
        (RENAMED, consumer(by_position=True), "unaffected"),
        (DOUBLED, consumer("orders", "amount"), "changed"),
        (DOUBLED, consumer("orders", "id"), "unaffected"),
        (DOUBLED, consumer(query="SELECT id FROM w.orders WHERE amount > 5"), "changed"),
        (DOUBLED, consumer(query="SELECT COUNT(*) FROM w.orders"), "unaffected"),
        (FILTERED, consumer(query="SELECT COUNT(*) FROM w.orders"), "changed"),
        (ADDED, consumer(), "unaffected"),
        (ADDED, consumer(by_position=True), "broken"),
        (ADDED, consumer("orders@1", "id", "day", "amount", by_position=True), "broken"),
        (ADDED, consumer("orders@1", "id", "day", "amount", "units", by_position=True), "unaffected"),
        (ADDED, consumer(query="SELECT * FROM w.orders", by_position=True), "broken"),
        (ADDED, consumer(query="SELECT id, amount FROM w.orders", by_position=True), "unaffected"),
        (ADDED, consumer(query="SELECT * FROM w.orders UNION ALL SELECT 1, NULL, 2"), "broken"),
        (MOVED, consumer(), "unaffected"),
        (MOVED, consumer(by_position=True), "broken"),
        (TO_TEXT, consumer("orders@1", "amount"), "changed"),
        (TO_TEXT, consumer(query=SUM), "broken"),
        (TO_TEXT, consumer(query="SELECT MAX(amount) FROM w.orders"), "changed"),
        (orders("id, day, price AS amount[[|, memo AS region]]"), consumer(query="SELECT region FROM w.orders JOIN w.shops ON id = shop_id"), "broken"),
        ({"orders": "[[full SELECT id FROM src.sales|]]"}, consumer("orders@1", "id"), "broken"),
    ],
)  # fmt: skip
def test_a_consumer_is_hit_exactly_when_what_it_reads_changes(judge, models, reader, status):
    judgement = judge(models, registry(), reader)
    assert statuses(judgement) == {"board": status}
    assert any(finding.blocks for finding in judgement.findings) == (status == "broken")


def test_a_break_names_the_consumer_its_owner_and_both_columns(judge):
    (finding,) = judge(RENAMED, registry(), consumer(query=SUM)).findings
    assert finding.id == "consumer-broken:orders.amount:board"
    assert "board (finance) reads w.orders.amount, which this change renames to amount_usd" in finding.message


def test_a_change_upstream_reaches_a_consumer(judge):
    models = {
        "base": "full SELECT id, day, price [[|+ 1]] AS price FROM src.sales",
        "orders": "full SELECT id, day, price AS amount FROM w.base",
    }
    (hit,) = judge(models, registry(), consumer(query=SUM)).hits
    assert (hit.status, hit.columns) == ("changed", ("amount",))


@pytest.mark.parametrize(
    ("reader", "rule", "words"),
    [
        (consumer("order@1.0"), "pin-unknown", "Did you mean orders?"),
        (consumer("orders@2.0"), "pin-unserved", "serves 1.0"),
        (consumer("orders@1.1"), "pin-unserved", "serves 1.0"),
        (consumer("orders@1.0", "amont"), "consumer-broken", "Did you mean amount?"),
        (consumer(query="SELECT amont FROM w.orders"), "consumer-broken", "Did you mean amount?"),
        (consumer(query="SELECT (1 FROM w.orders"), "consumer-query", "not valid SQL"),
        (consumer(query="DROP TABLE w.orders"), "consumer-query", "not one SELECT"),
        (consumer(query="SELECT id FROM w.ordrs"), "pin-mismatch", "does not read w.orders"),
        (consumer(None, models=("w.ordrs",)), "model-unknown", "Did you mean w.orders?"),
    ],
)
def test_a_wrong_registration_is_refused_though_nothing_changed(judge, reader, rule, words):
    judgement = judge(orders("id, day, price AS amount"), registry(), reader)
    (finding,) = judgement.findings
    assert (finding.rule, finding.blocks, statuses(judgement)) == (rule, True, {"board": "broken"})
    assert words in finding.message


def test_a_break_made_in_place_is_refused_while_a_consumer_is_pinned_before_it(judge):
    judgement = judge(RENAMED, registry({"2.0": "w.orders"}), consumer("orders@1.0", "id"), base=registry())
    assert found(judgement) == {"pin-unserved:orders:board": "error"}


def test_editing_a_registration_along_with_the_model_still_names_its_owner(judge):
    was = [consumer("orders@1.0", "amount", name=name) for name in ("edited", "removed")]
    same = consumer("orders@1.0", "id", name="same")
    judgement = judge(
        RENAMED, registry(), consumer("orders@1.0", "id", name="edited"), same, earlier=[*was, same]
    )
    assert statuses(judgement) == {"edited": "changed", "removed": "changed", "same": "unaffected"}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT id FROM w.odrers", ["model-unknown warning"]),
        ("SELECT id FROM elsewhere.orders", ["model-unknown warning"]),
        ("SELECT o.id FROM w.orders AS o, w.shop AS s", ["model-unknown warning"]),
        ("SELECT o.id FROM w.orders AS o, bi.targets AS t", []),
        ("SELECT id FROM w.orders WHERE day > {{ since }}", ["consumer-query error"]),
        ("SELECT id, '{{ label }}' AS label FROM w.orders WHERE day > :since", []),
    ],
)
def test_a_query_that_guards_nothing_is_pointed_out(judge, query, expected):
    judgement = judge(ADDED, registry(), consumer(None, query=query))
    assert [f"{finding.rule} {finding.severity}" for finding in judgement.findings] == expected
