import pytest

from planner.report.scope import ModelScope, excess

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
        (scope(run=[(20, 41)]), [scope()], "intervals that were not in the plan"),
        (scope(run=[(99, 130)]), [scope()], "intervals that were not in the plan"),
        (scope(code="b"), [scope()], "other code"),
        (scope(), [scope(code=None)], "other code"),
        (scope(category="breaking"), [scope()], "is now breaking, and was column-level"),
        (
            scope(category="removed", action="drop"),
            [scope(category="breaking", action="rebuild")],
            "is now removed",
        ),
        (scope(action="rebuild"), [scope()], "now needs rebuild, and was planned as patch"),
        (scope(action="forward_only"), [scope(action="rebuild")], "now needs forward-only"),
        (scope(action="rebuild"), [scope(action="forward_only")], "now needs rebuild"),
    ],
)
def test_an_approval_covers_less_work_and_days_that_came_due_and_nothing_else(needed, approved, said):
    assert [said in sentence for sentence in excess(needed, approved).values()] == ([True] if said else [])
