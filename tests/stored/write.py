"""Writes a release's records and saved plan into a folder. It ran once, and the tests only read the result.

Copy `tests/stored/*.py` into a checkout of that release, and run there: `python -m tests.stored.write FOLDER`.
"""

import os
import sys
import tempfile
from pathlib import Path

from tests.ci.github.server import GitHub
from tests.ci.github.team import Team
from tests.stored import project
from tests.warehouse import SOURCES, Warehouse


def write(folder, scratch):
    warehouse = Warehouse(scratch / "repository" / "project", None)
    warehouse.sql(SOURCES)

    def command(*arguments):
        done = warehouse.cli(*arguments, "--execution-time", warehouse.now)
        assert done.returncode == 0, done.stdout + done.stderr

    warehouse.configure(project.CONFIG.replace("$LABEL", "first"))
    warehouse.write(project.FILES, **project.FIRST)
    command("apply", "--yes", "--reason", "The first release")
    warehouse.write(**project.FORWARD_ONLY)
    command("apply", "--yes", "--forward-only-model", "w.volume", "--reason", "The past is right")
    with GitHub() as github:
        team = Team(warehouse, github, scratch)
        warehouse.configure(project.CONFIG.replace("$LABEL", "second"))
        config = (warehouse.root / "config.yaml").read_text()
        team.open(1, {"config.yaml": config}, **project.DOUBLED)
        team.check(1)
        assert team.approve(1).status == "passed"
        assert team.promote(team.merge(1)).status == "promoted"
    warehouse.day += 1
    command("run")
    command("drift")
    command("contracts", "check", "shops")
    warehouse.write(**project.SAVED)
    command("plan", "--save", folder / "plan.json", "--reason", "Single units are samples")
    (folder / "database.jsonl").write_text("".join(f"{line}\n" for line in project.dump(warehouse.database)))


if __name__ == "__main__":
    os.environ.update(project.KEYS, LOGNAME="ana", USER="ana", SQLMESH__DISABLE_ANONYMIZED_ANALYTICS="true")
    target = Path(sys.argv[1]).resolve()
    target.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        write(target, Path(temporary))
