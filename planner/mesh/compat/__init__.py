"""Every use of a private name of SQLMesh or dbt, and every patch. `tests/mesh/test_compat.py` lists them."""
