"""A small dbt project, with no SQLMesh file in it, and the same project built from scratch by dbt itself."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import duckdb

import planner
from tests.repository import Repo
from tests.warehouse import SOURCES, Warehouse

SCHEMA = """
version: 2
sources:
  - name: src
    tables: [{name: sales}]
models:
  - name: stg_sales
    columns:
      - name: shop_id
        data_tests:
          - relationships: {arguments: {to: ref('shops'), field: id}}
  - name: revenue
    config:
      contract: {enforced: true}
      meta: {owner: finance}
    columns:
      - name: shop_id
        data_type: int
        constraints: [{type: primary_key}]
      - name: revenue
        data_type: decimal(12, 2)
        constraints: [{type: check, expression: revenue > 0}]
exposures:
  - name: board_pack
    type: dashboard
    owner: {name: leadership}
    depends_on: ["ref('revenue')"]
  - name: till_report
    type: analysis
    owner: {email: shops@example.com}
    depends_on: ["ref('methods')"]
"""
FILES = {
    ".gitignore": "*.duckdb\n.cache\ntarget\n",
    "dbt_project.yml": """
name: tills
config-version: 2
profile: tills
vars: {vat: 1.2}
models:
  tills:
    +materialized: table
    stg_sales: {+materialized: view}
""",
    "profiles.yml": """
tills:
  target: local
  outputs:
    local: {type: duckdb, path: "{{ env_var('TILLS_FOLDER') }}/db.duckdb", schema: w}
""",
    "seeds/shops.csv": "id,name\n0,Quay\n1,Mill\n2,Dock\n",
    "macros/gross.sql": "{% macro gross(net) %}CAST({{ net }} * {{ var('vat') }} AS DECIMAL(9, 2)){% endmacro %}",
    "models/schema.yml": SCHEMA,
    "models/stg_sales.sql": """WITH source AS (SELECT * FROM {{ source('src', 'sales') }})
SELECT id, day, shop_id, method, {{ gross('price') }} AS price FROM source
""",
    "models/known.sql": """
{{ config(materialized='ephemeral') }}
SELECT * FROM {{ ref('stg_sales') }} WHERE shop_id IS NOT NULL
""",
    "models/revenue.sql": """
SELECT shop_id, CAST(SUM(price) AS DECIMAL(12, 2)) AS revenue FROM {{ ref('known') }} GROUP BY shop_id
""",
    "models/methods.sql": """
SELECT day
{%- for method in ['card', 'cash'] %}, COUNT(CASE WHEN method = '{{ method }}' THEN 1 END) AS {{ method }}{% endfor %}
FROM {{ ref('stg_sales') }} GROUP BY day
""",
    "models/journal.sql": """
{{ config(materialized='incremental', incremental_strategy='append') }}
SELECT id, CAST(method AS {{ dbt.type_string() }}) AS method FROM {{ ref('stg_sales') }}
{% if is_incremental() %}WHERE id > (SELECT MAX(id) FROM {{ this }}){% endif %}
""",
}


class DbtProject:
    now = "2025-03-21 02:00:00"
    sql, tables = Warehouse.sql, Warehouse.tables

    def __init__(self, root, files=FILES):
        self.repo, self.files = Repo(root, files), dict(files)
        self.root, self.database = self.repo.root, self.repo.root / "db.duckdb"
        with closing(duckdb.connect(self.database)) as connection:
            connection.execute(SOURCES)

    def write(self, files):
        self.files |= files
        self.repo.write(files)

    def edit(self, path, old, new):
        assert old in self.files[path]
        self.write({path: self.files[path].replace(old, new)})

    def plan(self, **arguments):
        return planner.plan(paths=self.root, **{"execution_time": self.now, **arguments})

    def apply(self, **arguments):
        return planner.apply(paths=self.root, **{"execution_time": self.now, **arguments})

    def from_scratch(self):
        scratch = DbtProject(self.root.parent / f"scratch{len(list(self.root.parent.iterdir()))}", self.files)
        done = subprocess.run(
            [Path(sys.executable).with_name("dbt"), "build", "--exclude-resource-type", "test"],
            cwd=scratch.root,
            env=os.environ | {"TILLS_FOLDER": str(scratch.root)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout
        return scratch.tables()
