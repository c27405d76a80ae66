import pytest

from planner.contracts.registry.finding import load_registry
from planner.contracts.registry.version_edits import add_version, set_latest
from planner.domain.errors import PlannerError
from planner.domain.model import Model
from planner.files.edits import Edits

CONTRACT = """\
apiVersion: v3.1.0
kind: DataContract
id: orders
version: 1.10
status: active
schema:
  - name: orders
    physicalName: w.orders  # The model.
    properties: [{name: id, primaryKey: true}]
"""
SQL = "MODEL (name w.orders, kind FULL);\nSELECT 'w.orders' AS id\n"
BLOCK = "# Ours.\norders:\n  current: 1.10  # Since May.\n  path: orders.yaml\n\n# The end.\n"


def added(root, registry, contract=CONTRACT, sql=SQL):
    files = {"contracts/registry.yml": registry, "contracts/orders.yaml": contract, "models/orders.sql": sql}
    for path, text in {**files, "contracts/CHANGELOG.md": "## orders 1.10\n"}.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_bytes(text.encode())
    before, edits = load_registry(root), Edits(root)
    model = Model("", "w.orders", path="models/orders.sql", load_text=lambda: sql)
    add_version(edits, before, before.named("orders"), model)
    edits.write()
    return load_registry(root)


@pytest.mark.parametrize(
    ("registry", "contract"),
    [
        (BLOCK, CONTRACT),
        ("\ufeff" + BLOCK.replace("\n", "\r\n"), CONTRACT.replace("\n", "\r\n")),
        ("contracts:\n  orders: {current: '1.10', path: contracts/orders.yaml}\n", CONTRACT),
        (BLOCK, CONTRACT.replace("    physicalName: w.orders  # The model.\n", "")),
    ],
)
def test_a_new_version_is_a_prerelease_beside_the_old_one(tmp_path, registry, contract):
    now = added(tmp_path, registry, contract)
    assert [(str(each.version), each.model) for each in now] == [
        ("1.10", "w.orders_v1"),
        ("2.0", "w.orders_v2"),
    ]
    assert (now.entries["orders"].latest, now.faults) == (1, ())
    assert (tmp_path / "models/orders_v1.sql").read_text() == SQL.replace("w.orders,", "w.orders_v1,")
    assert (tmp_path / "models/orders.sql").read_text().endswith("SELECT * FROM w.orders_v1\n")


def test_the_registrys_comments_stay_in_their_places(tmp_path):
    added(tmp_path, BLOCK)
    text = (tmp_path / "contracts/registry.yml").read_text()
    assert text.startswith('# Ours.\norders:\n  current: "2.0" # Since May.\n')
    assert text.endswith("      path: orders.yaml\n\n# The end.\n")


def test_nothing_is_written_where_a_file_is_in_the_way(tmp_path):
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts/orders_v2.yaml").write_text("mine")
    with pytest.raises(PlannerError, match="exists already"):
        added(tmp_path, BLOCK)
    assert [file.read_text() for file in (tmp_path / "models").iterdir()] == [SQL]


def test_the_view_keeps_what_its_name_was_known_by_and_takes_the_latest_grain(tmp_path):
    kept = ["owner 'a, b)'", "tags [gold, pii]", "cron '@hourly'", "grants ('select' = ['bi', 'ops'])"]
    sql = f"-- Orders.\nMODEL (name w.orders, kind FULL, {', '.join(kept)}, audits (a, b), /* c */);\nSELECT 1 AS id"
    added(tmp_path, BLOCK, sql=sql)
    newer, file = tmp_path / "contracts/orders_v2.yaml", tmp_path / "models/orders.sql"
    newer.write_text(newer.read_text().replace("name: id", "name: order_id"))
    now, edits = load_registry(tmp_path), Edits(tmp_path)
    view = Model("", "w.orders", source="SELECT * FROM w.orders_v1", path="models/orders.sql")
    set_latest(edits, now, now.named("orders@2"), "w.orders", view, Model("", "w.orders_v2"))
    edits.write()
    properties = ",\n  ".join(["name w.orders", "grain (order_id)", "kind VIEW", *kept])
    assert file.read_text().endswith(f"MODEL (\n  {properties}\n);\n\nSELECT * FROM w.orders_v2\n")
