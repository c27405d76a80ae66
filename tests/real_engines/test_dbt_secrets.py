"""What dbt's `env_var` reads stays out of reports and records."""

import traceback

import pytest

from planner.domain.errors import PlannerError
from planner.domain.secrets import SECRETS
from tests.real_engines.dbt_project import FILES, DbtProject

pytest.importorskip("dbt.cli")

HASHED = "SELECT MD5(method || '{{ env_var('MIXER') }}') AS h FROM {{ source('src', 'sales') }}"
HOOK = "\non-run-start: [\"SELECT '{{ var('blend') }}' AS a\"]\n"


def test_no_value_of_an_env_var_is_shown_or_recorded(tmp_path, monkeypatch):
    settings = FILES["dbt_project.yml"].replace("vars: {", "vars: {blend: \"{{ env_var('MIXER') }}\", ")
    assert "blend" in settings
    files = {"dbt_project.yml": settings + HOOK, "models/hashed.sql": HASHED}
    project = DbtProject(tmp_path / "tills", FILES | files)
    monkeypatch.setenv("TILLS_FOLDER", str(project.root))
    monkeypatch.setenv("MIXER", "heron-old")
    project.apply()

    SECRETS.clear()
    monkeypatch.setenv("MIXER", "heron-new")
    project.edit("models/hashed.sql", "MD5(", "CAST(")
    project.edit("models/hashed.sql", "') AS h", "' AS INT) AS h")
    shown = [project.plan().model_dump_json()]
    with pytest.raises(PlannerError, match=r"Could not convert string 'ca..\*\*\*'") as raised:
        project.apply()
    ((schema,),) = project.sql("SELECT schema_name FROM duckdb_tables() WHERE table_name = 'releases'")
    shown += [
        *traceback.format_exception(raised.value),
        str(project.sql(f"FROM {schema}.releases")),
    ]
    assert "heron-" not in "".join(shown)
