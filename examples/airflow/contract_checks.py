"""An Airflow 3 DAG with one task for each contract in a project's registry. Copy it to the DAG folder.

It runs the `planner` command, so Airflow and the planner keep their own virtual environments. It reads
these variables of the environment:

    PLANNER_PROJECT   the project's folder (required)
    PLANNER_COMMAND   the path of `planner` (default: the one on PATH)
    PLANNER_SCHEDULE  when to run (default: @daily)
    PLANNER_PARALLEL  how many checks may run at once (default: 1, which is all that DuckDB allows)
"""

import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml
from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowFailException

if not os.environ.get("PLANNER_PROJECT"):
    raise ValueError("Set PLANNER_PROJECT to the folder of the SQLMesh project whose contracts to check.")

PROJECT = Path(os.environ["PLANNER_PROJECT"])
COMMAND = os.environ.get("PLANNER_COMMAND", "planner")


def registered() -> dict[str, str]:
    """What to check, by the id of its task. A version that is served beside the latest has its own."""
    path = next(PROJECT.glob("contracts/registry.y*ml"), PROJECT / "contracts/registry.yml")
    with path.open("rb") as file:
        # This loader leaves every value as text, so that 1.10 stays what it is.
        entries = yaml.load(file, yaml.BaseLoader) or {}
    entries.pop("format_version", None)
    if list(entries) == ["contracts"] and not isinstance(dict(entries["contracts"]).get("path"), str):
        entries = dict(entries["contracts"])
    names = {}
    for name, entry in entries.items():
        served = [entry["current"], *(older["version"] for older in entry.get("versions") or ())]
        others = set(map(major, served)) - {major(entry.get("latest") or entry["current"])}
        names |= {name: name, **{f"{name}.v{number}": f"{name}@{number}" for number in sorted(others)}}
    return names


def major(version: str) -> int:
    return int(version.lstrip("vV").partition(".")[0])


@task(retries=2, retry_delay=timedelta(minutes=5), execution_timeout=timedelta(hours=1))
def check(name: str) -> None:
    command = [COMMAND, "contracts", "check", "--verbose", name]
    done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, errors="replace")
    print(done.stdout, done.stderr, sep="")
    if done.returncode == 1:
        # The same data would fail again, so this is not retried.
        raise AirflowFailException(f"The contract {name} is broken.")
    done.check_returncode()


with DAG(
    "contract_checks",
    description="Checks each contract against its table in production.",
    schedule=os.environ.get("PLANNER_SCHEDULE", "@daily"),
    start_date=datetime(2024, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    max_active_tasks=int(os.environ.get("PLANNER_PARALLEL", "1")),
    tags=["contracts"],
) as dag:
    for task_id, name in registered().items():
        check.override(task_id=task_id)(name)
