import pytest

from planner.domain.consumer import Pin
from planner.domain.errors import PlannerError
from planner.files.consumers import load_consumers
from planner.files.settings import load_settings

FILE = "consumers:\n  board:\n    owner: finance\n    pin: orders@1.10\n    columns: [id, no]\n"


def written(root, text, encoding="utf-8"):
    (root / "contracts").mkdir(exist_ok=True)
    (root / "contracts" / "consumers.yml").write_bytes(text.encode(encoding))
    return root


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (FILE, "utf-8"),
        (FILE.replace("\n", "\r\n"), "utf-8-sig"),
        (FILE, "utf-16"),
        (FILE.replace("[id, no]", "id, no").replace("orders@1.10", "[' orders @ v1.10.0']"), "utf-8"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    (board,) = load_consumers(written(tmp_path, text, encoding))
    assert (board.owner, board.pins, board.columns, board.line) == (
        "finance",
        (Pin("orders", 1, 10),),
        ("id", "no"),
        2,
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("columns", "colums", ":5: `colums` is not a known key under `board`. Did you mean `columns`?"),
        ("    owner: finance\n", "", "`consumers.board.owner` is missing"),
        ("@1.10", "@one", ":4: .*is not a pin"),
        ("    pin: orders@1.10\n", "", "does not say what it reads"),
        ("orders@1.10", "[orders@1, shops@1]", "say whose id is: orders.id"),
        ("consumers:", "consumer:", "Did you mean `consumers`"),
        ("consumers:", "pins:", "like this:\n  consumers:"),
        ("  board:\n", "  - name: board\n", "like this"),
        (FILE, "- orders@1.0", "like this"),
        (FILE, "consumers: {board: orders@1.0}", "like this"),
        ("consumers:", "format_version: 2\nconsumers:", "this planner reads up to 1"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, old, new, message):
    with pytest.raises(PlannerError, match=message):
        load_consumers(written(tmp_path, FILE.replace(old, new)))


@pytest.mark.parametrize(
    ("name", "message"), [("bord", "Did you mean board"), ("board", "Give it a `query`")]
)
def test_a_gate_needs_a_registered_consumer_with_a_query(tmp_path, name, message):
    (written(tmp_path, FILE) / "planner.yaml").write_text(f"gates:\n  consumers: [{name}]\n")
    with pytest.raises(PlannerError, match=f"planner.yaml:2: .*{message}"):
        load_settings(tmp_path)
