from datetime import date

import pytest

from planner.consumers.audience import Audience
from planner.consumers.judgement import Change, judge_change
from planner.consumers.schema import Schema
from planner.project.binder import bind
from planner.reach.lineage import Graph
from tests.consumers.world import key_of
from tests.sketch import judged


@pytest.fixture
def judge():
    """Models are marked as in `tests.sketch`. Production's tables differ in `differing` rows."""

    def judge(models, registry, *consumers, base=None, today=date(2025, 3, 11), differing=None, earlier=()):
        impacts = judged(models).impacts
        audience = Audience(Schema(Graph(impacts.after), key_of, "duckdb", "duckdb"), registry, consumers)
        return judge_change(
            audience, Change(impacts, base, bind, lambda _: differing, earlier=earlier), today
        )

    return judge
