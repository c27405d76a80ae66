from dataclasses import replace

import pytest

from planner.analysis.changes.edit import Edit
from planner.analysis.changes.rules import findings
from planner.domain.model import Audit, Kind

TEXT = "MODEL (name shop.orders, audits (\nnot_null(columns := (id)),\nnot_null(columns := (qty)),\npositive));\nSELECT id FROM raw.orders"
ID, QTY = (Audit("not_null", f"columns := ({name})", "") for name in ("id", "qty"))
STORED = Audit("positive", "", "SELECT * FROM @this_model WHERE qty < 0")
POSITIVE = replace(STORED, path="audits/positive.sql", text=f"AUDIT (name positive);\n\n{STORED.definition}")


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([ID], [ID, QTY], [("audit-added", "models/orders.sql", 3)]),
        ([ID, QTY], [QTY], [("audit-removed", "models/orders.sql", 1)]),
        ([ID], [QTY], [("audit-changed", "models/orders.sql", 3)]),
        ([replace(STORED, blocking=False)], [POSITIVE], [("audit-changed", "models/orders.sql", 4)]),
        ([replace(STORED, definition="SELECT 1")], [POSITIVE], [("audit-changed", "audits/positive.sql", 3)]),
        ([ID, QTY, STORED], [POSITIVE, QTY, ID], []),
    ],
)
def test_audits_are_matched_by_name_and_located(version, before, after, expected):
    found = findings(Edit(version(audits=before), version(audits=after, text=TEXT)))
    assert [(finding.rule, finding.path, finding.line) for finding in found] == expected


def test_a_standalone_audit_is_never_spoken_of_as_a_model(version, explain):
    old, new = (version(f"SELECT id FROM s.t WHERE qty < {n}", kind=Kind.AUDIT) for n in (0, 1))
    assert [finding.rule for finding in findings(Edit(None, new))] == ["audit-added"]
    assert [finding.rule for finding in findings(Edit(old, None))] == ["audit-removed"]
    assert [finding.rule for finding in explain(old, new)] == ["audit-changed"]
