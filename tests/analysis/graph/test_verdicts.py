import pytest

from tests.sketch import judged

TOTAL = "full SELECT SUM(units) AS units FROM w.a"

CASES = {
    "a new alias": ("equivalent unaffected", "full SELECT units FROM src.sales [[|AS s]]", TOTAL),
    "a new layout": ("equivalent unaffected", "full SELECT units[[ |\n]]FROM src.sales", TOTAL),
    "an owner": ("metadata unaffected", "full{[[|owner ops]]} SELECT units FROM src.sales", TOTAL),
    "an owner and a new layout": ("metadata unaffected", "full{[[|owner ops]]} SELECT units[[ |\n]]FROM src.sales", TOTAL),
    "an added column": ("non_breaking unaffected", "full SELECT units [[|, memo]] FROM src.sales", TOTAL),
    "a column from a rare function": ("non_breaking unaffected", "full SELECT units [[|, BIN(id) AS bits]] FROM src.sales", TOTAL),
    "a column from an unknown function": ("breaking breaking", "full SELECT units [[|, mystery(id) AS x]] FROM src.sales", TOTAL),
    "a changed value": ("column_level column_level", "full SELECT [[units|id]] AS units FROM src.sales", TOTAL),
    "a changed value in a filter": ("column_level breaking", "full SELECT [[units|id]] AS n FROM src.sales", "full SELECT 1 AS x FROM w.a WHERE n > 1"),
    "a changed key": ("breaking breaking", "keyed SELECT id [[|% 3]] AS id, units FROM src.sales", TOTAL),
    "a rename that its reader follows": ("column_level equivalent", "full SELECT units AS [[n|k]] FROM src.sales", "full SELECT MAX([[n|k]]) AS x FROM w.a"),
    "a stamp": ("breaking breaking", "full{[[|stamp 'again']]} SELECT units FROM src.sales", TOTAL),
    "a view's order, unseen": ("equivalent unaffected", "view SELECT units FROM src.sales ORDER BY id [[|DESC]]", TOTAL),
    "a view's order, seen by a list": ("equivalent column_level", "view SELECT units FROM src.sales ORDER BY id [[|DESC]]", "full SELECT LIST(units) AS x FROM w.a"),
    "the spelling of a column with no name": ("breaking breaking", "full SELECT *, [[units + 1|1 + units]] FROM src.other", TOTAL),
    "the batch's bounds moved into an embedded model": ("added equivalent", "[[|embedded SELECT units FROM src.sales WHERE $BATCH]]", "stepwise SELECT @end_date AS day, SUM(units) AS n FROM [[src.sales WHERE $BATCH|w.a]]"),
    "a batch size that cannot matter": ("metadata unaffected", "[[daily|stepwise]] SELECT day, units FROM src.sales WHERE $BATCH", TOTAL),
    "a batch size that a window sees": ("breaking breaking", "[[daily|stepwise]] SELECT day, COUNT(*) OVER () AS units FROM src.sales WHERE $BATCH", TOTAL),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_an_edit_gives_a_model_and_its_reader_their_categories(case):
    expected, parent, child = CASES[case]
    impacts = judged({"a": parent, "b": child}).impacts
    assert [impact.category for impact in impacts] == expected.split()


@pytest.mark.parametrize(
    ("statement", "reader", "is_upheaved"),
    [
        ("CREATE OR REPLACE MACRO fee(x) AS x + [[1|2]]", "SELECT fee(id) AS x FROM w.b", True),
        ("CREATE OR REPLACE MACRO fee(x) AS x + [[1|2]]", "SELECT tax(id) AS x FROM w.b", False),
        ("UPDATE src.rates SET rate = [[1|2]]", "SELECT b.id, r.rate FROM w.b, src.rates r", True),
        ("UPDATE src.rates SET rate = [[1|2]]", "SELECT b.id, s.units FROM w.b, src.sales s", False),
    ],
)
def test_what_a_changed_statement_writes_reaches_models_past_their_parents(statement, reader, is_upheaved):
    backfill = judged(
        {
            "a": f"full {statement};\nSELECT id FROM src.sales",
            "b": "full SELECT id FROM w.a",
            "c": f"full {reader}",
        }
    )
    assert backfill.may_shrink('"w"."b"')
    assert backfill.may_shrink('"w"."c"') != is_upheaved
