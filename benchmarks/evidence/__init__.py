"""The analysis over SQL from elsewhere, with DuckDB as the judge."""
