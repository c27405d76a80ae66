"""The tour of docs/start.md, on a copy of the example."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from scripts.demo import ORDERS, copy_example

ROOT = Path(__file__).parents[1]
TOUR = (ROOT / "docs" / "start.md").read_text().split("\n## ")[2]


def edited(text, diff):
    def without(sign):
        return "\n".join(line[1:] for line in diff.splitlines() if line[0] != sign)

    assert without("+") in text
    return text.replace(without("+"), without("-"))


def test_the_commands_run_and_print_what_the_page_shows(tmp_path, monkeypatch):
    copy_example(tmp_path)
    shutil.copytree(ROOT / "contracts", tmp_path / "contracts")
    shutil.copy(ROOT / "planner.yaml", tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    printed = ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", TOUR, re.DOTALL):
        if language == "diff":
            (tmp_path / ORDERS).write_text(edited((tmp_path / ORDERS).read_text(), block))
        elif language == "text":
            assert set(block.splitlines()) - {"[...]"} <= set(printed.splitlines())
        else:
            for line in re.findall(r"^planner .*", block, re.MULTILINE):
                command = [sys.executable, "-m", *shlex.split(line)]
                done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
                assert done.returncode == 0, done.stdout + done.stderr
                printed = done.stdout
    assert "Rolled prod back" in printed
