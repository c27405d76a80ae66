"""Keeps dbt, which SQLMesh runs to parse a project, off the terminal and the network."""

from __future__ import annotations

import os


def quieten() -> None:
    os.environ["DBT_SEND_ANONYMOUS_USAGE_STATS"] = "false"

    from dbt_common.events.event_manager_client import cleanup_event_logger

    # Its default logger writes to standard output, where the report goes.
    cleanup_event_logger()
