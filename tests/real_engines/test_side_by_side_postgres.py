"""On Postgres with four tasks, independent work overlaps in the server, and the data is right."""

import threading
from contextlib import closing

from sqlmesh.core.engine_adapter import PostgresEngineAdapter as Adapter

from tests.side_by_side import BEFORE, BRANCHES, FILTERED, RENAMED, is_comparison, is_copy, meeting, use_tasks

_WRITERS = """
SELECT COUNT(*) FROM pg_stat_activity
WHERE datname = current_database() AND state = 'idle in transaction' AND query LIKE '%sqlmesh__w%'
"""


def test_independent_copies_are_open_in_the_server_at_once(postgres, monkeypatch):
    postgres.build(**BEFORE)
    use_tasks(postgres, 4)
    postgres.write(**RENAMED)
    counts, execute = [], Adapter._execute

    def count_writers():
        with closing(postgres.server.connect(postgres.name)) as connection:
            cursor = connection.cursor()
            cursor.execute(_WRITERS)
            counts.append(cursor.fetchone()[0])

    all_written = threading.Barrier(4, action=count_writers, timeout=30)

    def left_open(adapter, sql, *given, **named):
        execute(adapter, sql, *given, **named)
        if is_copy(sql) and not counts:
            all_written.wait()

    monkeypatch.setattr(Adapter, "_execute", left_open)
    postgres.apply()
    assert (counts, postgres.ran) == ([4], {})
    postgres.assert_right()


def test_comparisons_overlap_and_cut_off_exactly(postgres):
    postgres.build(**BEFORE)
    use_tasks(postgres, 4)
    postgres.write(**FILTERED)
    with meeting(Adapter, is_comparison, 4):
        postgres.apply()
    assert postgres.ran == {**dict.fromkeys(BRANCHES, 10), **{f"{name}_totals": 1 for name in BRANCHES}}
    postgres.assert_right()
