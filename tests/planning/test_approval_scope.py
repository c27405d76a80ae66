import pytest

from planner.documents.approval import Cadence, ModelScope
from planner.domain.times import Unit
from planner.planning.approval_scope import excess

PATCH = {"category": "column_level", "action": "patch", "code": "a", "run": [(20, 40)], "due_from": 100}


def scope(**fields):
    return {"m": ModelScope(**PATCH | fields)}


@pytest.mark.parametrize(
    ("needed", "approved", "said"),
    [
        (scope(), [scope()], None),
        (scope(run=[(20, 30)]), [scope()], None),
        (scope(run=[(20, 40), (100, 130)], due_from=130), [scope()], None),
        (scope(category="non_breaking", action="derive", run=[]), [scope()], None),
        (scope(run=[(20, 60)]), [scope(), scope(run=[(40, 60)], code=None)], None),
        ({}, [scope()], None),
        (scope(), [], "was not part of the plan"),
        (scope(), [{}], "was not part of the plan"),
        (scope(run=[(20, 41)]), [scope()], "would also run for"),
        (scope(run=[(99, 130)]), [scope()], "would also run for"),
        (scope(code="b"), [scope()], "other code"),
        (scope(), [scope(code=None)], "other code"),
        (scope(category="breaking"), [scope()], "is now breaking, and was column-level"),
        (
            scope(category="removed", action="drop"),
            [scope(category="breaking", action="rebuild")],
            "would now be dropped",
        ),
        (scope(action="rebuild"), [scope()], None),
        (scope(action="rebuild", run=[(0, 100)]), [scope()], "would also run for"),
        (scope(action="rebuild"), [scope(due_from=None)], "was to be patched, and would now be rebuilt"),
        (scope(action="forward_only"), [scope(action="rebuild")], "would now change forward-only"),
        (scope(action="rebuild"), [scope(action="forward_only")], "would now be rebuilt"),
    ],
)
def test_an_approval_covers_less_work_and_days_that_came_due_and_nothing_else(needed, approved, said):
    found = excess(needed, approved, {"m": Cadence(Unit.DAY)})
    assert [said in sentence for sentence in found.values()] == ([True] if said else [])
