from datetime import date

import pytest

from planner.analysis.graph.lineage import Graph
from planner.contracts.consumers.audience import Audience
from planner.contracts.consumers.judgement import JudgedChange, judge_change
from planner.contracts.consumers.schema import Schema
from tests.contracts.consumers.world import key_of
from tests.sketch import judged


@pytest.fixture
def judge():
    """Models are marked as in `tests.sketch`. Production's tables differ in `differing` rows."""

    def judge(models, registry, *consumers, base=None, today=date(2025, 3, 11), differing=None, earlier=()):
        impacts = judged(models).impacts
        audience = Audience(Schema(Graph(impacts.after), key_of, "duckdb", "duckdb"), registry, consumers)
        return judge_change(
            audience, JudgedChange(impacts, base, lambda _: differing, earlier=earlier), today
        )

    return judge
