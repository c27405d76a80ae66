from pathlib import Path

import pytest

from planner.analysis.changes.rules import RULES, reference


def test_the_committed_reference_is_current():
    assert (Path(__file__).parents[4] / "docs" / "rules.md").read_text(encoding="utf-8") == reference()


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_a_rule_has_a_one_line_summary_and_an_explanation(rule):
    assert rule.summary.endswith(".") and len(rule.summary) <= 110
    assert rule.explanation
