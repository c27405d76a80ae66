"""The ledger is the record of every release. `planner releases` shows it."""
