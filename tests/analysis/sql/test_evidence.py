"""The harness in benchmarks/evidence must be able to find a wrong verdict."""

from click.testing import CliRunner

from benchmarks.evidence.__main__ import main
from planner.analysis.sql.terms import algebra

PAIRS = """
SELECT a FROM t WHERE a > 1 AND b < 2
SELECT x FROM (SELECT a AS x FROM t WHERE 2 > b) WHERE x > 1
SELECT a FROM t WHERE a IS NULL
SELECT a FROM t WHERE b IS NULL
"""


def test_it_passes_the_analysis_and_fails_one_that_is_unsound(tmp_path, monkeypatch):
    (tmp_path / "pairs").write_text(PAIRS)
    (tmp_path / "schema").write_text("CREATE TABLE t (a INT NOT NULL, b INT)")
    command = ["pairs", str(tmp_path / "pairs"), str(tmp_path / "schema"), "--mutations", "2"]

    sound = CliRunner().invoke(main, command)
    assert sound.exit_code == 0
    assert "| pairs, proven equal | 1 |" in " ".join(sound.output.split())

    monkeypatch.setattr(algebra, "is_null", lambda _: algebra.TRUE)
    unsound = CliRunner().invoke(main, command)
    assert unsound.exit_code == 1
    assert "-- Unsound\nSELECT a FROM t WHERE a IS NULL" in unsound.output
