import pytest
from sqlglot import exp

from planner import engines
from planner.analysis.sql.translate import operators
from planner.analysis.sql.translate.joins import kind_of
from tests.soundness.checks import UnsoundError, check
from tests.soundness.graphs import TimelyWriter, Writer
from tests.soundness.search import search
from tests.soundness.shrinking import reproduction, shrunk

differences = engines.differences


def test_whatever_is_called_unchanged_or_carried_equals_a_build_from_scratch():
    outcome = search(edits=100, seed=0, per_graph=8)

    assert outcome.counterexample is None, str(outcome.counterexample)
    tally = outcome.tally
    assert tally["edits"] == 100
    for verdict in (
        "called unchanged",
        "changed the data",
        "reused",
        "derived",
        "patched",
        "cut off",
        "rebuilt",
    ):
        assert tally[verdict], f"no edit led to the verdict {verdict!r}: {tally}"


UNCHANGED = {"same output", "unchanged columns", "untouched columns", "reuse"}

# What is replaced and by what, the edits that can show it, and the claims that it makes false.
SABOTAGE = {
    "distinct is ignored": (
        "planner.analysis.sql.translate.operators.distinct",
        lambda relation, *_: relation,
        ("toggle_distinct",),
        UNCHANGED,
    ),
    "a left join is an inner join": (
        "planner.analysis.sql.translate.sources.kind_of",
        lambda node: kind_of(node).replace("left", "inner"),
        ("change_join", "move_between_on_and_where", "swap_join"),
        UNCHANGED,
    ),
    "a changed column does not reach its readers": (
        "planner.analysis.graph.verdict._reached_columns",
        lambda *_: frozenset(),
        ("change_formula",),
        UNCHANGED,
    ),
    "a look-back reads its own day only": (
        "planner.analysis.sql.time.reach.Reach.__call__",
        lambda _, changed: changed,
        ("bound_the_rows",),
        {"patch", "cutoff"},
    ),
    "a derived column needs no formula": (
        "planner.analysis.backfill.derive.formula",
        lambda old, new, name, dialect: exp.column(name) if name in [c.name for c in old.columns] else None,
        ("change_formula",),
        {"derive", "patch"},
    ),
    "cutoff only counts rows": (
        "planner.engines.differences",
        lambda engine, old, new, groups, *rest: differences(engine, old, new, [()], *rest),
        ("mutate", "bound_a_value"),
        {"cutoff"},
    ),
}


@pytest.mark.parametrize("fault", SABOTAGE)
def test_a_rule_broken_on_purpose_is_caught(fault, monkeypatch):
    target, broken, edits, claims = SABOTAGE[fault]
    writer = TimelyWriter if edits[0] in ("bound_the_rows", "change_formula") else Writer
    monkeypatch.setattr(target, broken)

    found = search(edits=600, seed=1, names=edits, writer=writer, per_graph=5).counterexample

    assert found is not None
    assert isinstance(found.fault, UnsoundError)
    assert found.fault.claim in claims


def test_a_counterexample_is_cut_down_to_a_few_lines(monkeypatch):
    monkeypatch.setattr(operators, "distinct", lambda relation, *_: relation)
    found = search(edits=600, seed=0, names=("toggle_distinct",)).counterexample

    case = shrunk(found.old, found.new, found.data)

    assert len(case.new) < len(found.new)
    assert len(case.data.rows) <= 4
    assert "SELECT DISTINCT" in reproduction(case)
    with pytest.raises(UnsoundError):
        check(case)
