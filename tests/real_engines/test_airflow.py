"""The DAG in examples/airflow, in real Airflow. That gets a virtual environment of its own, which is kept."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.checking import CONTRACT, FILES, MODELS, contracts

REQUIREMENT = "apache-airflow-core==3.3.2"
DAGS = Path(__file__).parents[2] / "examples" / "airflow"
REGISTRY = """\ufeff\
sales: {current: 1.10, path: contracts/sales.yml, model: w.sales}
shops:
  current: "2.0"
  path: contracts/shops_2.yml
  model: w.shops
  latest: 1
  versions: [{version: "1.0", path: contracts/shops_1.yml, model: w.shops}]
"""
SHOPS = (
    CONTRACT.partition("schema:")[0]
    + "schema: [{name: shops, properties: [{name: id, logicalType: integer}]}]\n"
)
LOAD_AND_RUN = """
import json, sys
from airflow.dag_processing.dagbag import DagBag

bag = DagBag(sys.argv[1])
assert not bag.import_errors, bag.import_errors
(dag,) = bag.dags.values()
outcomes = {}
for task in dag.tasks:
    try:
        outcomes[task.task_id] = task.python_callable(*task.op_args) or "success"
    except Exception as error:
        outcomes[task.task_id] = type(error).__name__
print(json.dumps({"id": dag.dag_id, "at_once": dag.max_active_tasks, "outcomes": outcomes}))
"""


@pytest.fixture(scope="session")
def airflow_python():
    folder = Path(sys.prefix, "airflow")
    python, installed = folder / "bin" / "python", folder / "installed"
    if not installed.exists() or installed.read_text() != REQUIREMENT:
        subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", folder], check=True)
        install = ["install", "--quiet", "--no-compile", REQUIREMENT]
        subprocess.run([sys.executable, "-m", "pip", "--python", python, *install], check=True)
        installed.write_text(REQUIREMENT)
    return python


def test_airflow_has_a_task_for_each_contract_and_each_runs_its_check(
    airflow_python, warehouse, tmp_path, capfd
):
    versions = {f"contracts/shops_{n}.yml": SHOPS.replace("1.10", f'"{n}.0"') for n in (1, 2)}
    warehouse.build({**FILES, **versions, "contracts/registry.yml": REGISTRY}, **MODELS)
    variables = {
        "AIRFLOW_HOME": str(tmp_path / "airflow"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "PLANNER_PROJECT": str(warehouse.root),
        "PLANNER_COMMAND": str(Path(sys.executable).with_name("planner")),
        "PLANNER_WEBHOOK_URL": "",
    }
    command = [airflow_python, "-c", LOAD_AND_RUN, DAGS]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == {
        "id": "contract_checks",
        "at_once": 1,
        "outcomes": {"sales": "AirflowFailException", "shops": "success", "shops.v2": "success"},
    }
    runs = json.loads(contracts(capfd, "history", "-p", warehouse.root, "--format", "json")[1])["runs"]
    assert sorted((run["contract"], run["version"], run["outcome"]) for run in runs) == [
        ("sales", "1.10", "failed"),
        ("shops", "1.0", "passed"),
        ("shops", "2.0", "passed"),
    ]
