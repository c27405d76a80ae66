import pytest

from planner.analysis.changes.edit import Edit
from planner.analysis.changes.rules import findings
from planner.domain.model import Setting


@pytest.mark.parametrize(
    ("name", "rule", "is_shown"),
    [
        ("lookback", "kind-changed", True),
        ("batch_size", "schedule-changed", True),
        ("signals", "schedule-changed", False),
        ("end", "history-changed", True),
        ("references", "grain-changed", True),
        ("gateway", "layout-changed", True),
        ("physical_properties", "layout-changed", False),
        ("physical_version", "stamp-changed", True),
        ("session_properties", "session-changed", False),
        ("virtual_properties", "metadata-changed", False),
        ("not_invented_yet", "metadata-changed", True),
    ],
)
def test_each_setting_gets_one_finding_and_secrets_stay_out(version, name, rule, is_shown):
    old = version(settings={name: Setting("one")})
    new = version(settings={name: Setting("two")}, text=f"MODEL (name shop.orders,\n{name} two);\nSELECT 1")
    (finding,) = findings(Edit(old, new, settings=(name,)))
    assert (finding.rule, finding.message, finding.line) == (rule, f"The setting {name} changed.", 2)
    assert (finding.old, finding.new) == (("one", "two") if is_shown else (None, None))
