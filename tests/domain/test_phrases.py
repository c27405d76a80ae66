import pytest

from planner.domain.phrases import did_you_mean


@pytest.mark.parametrize(
    ("name", "hint"),
    [("ordrs", " Did you mean Orders?"), ("ORDERS", " Did you mean Orders?"), ("Orders", ""), ("tax", "")],
)
def test_a_hint_is_a_near_name_in_any_case_and_never_the_name_itself(name, hint):
    assert did_you_mean(name, ["Orders", "customers"]) == hint
