"""A throw-away Trino server on loopback, for the tests and the benchmarks. Its catalogs keep local files."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

from trino.dbapi import connect
from trino.exceptions import TrinoQueryError

from scripts.loopback import HOST, free_port

USER: Final = "planner"
ICEBERG: Final = "lake"
HIVE: Final = "hive"
QUICK_START: Final = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
"""Java options for small queries, each run once. Optimizing their code would take longer than running it."""
_START_SECONDS: Final = 300


@dataclass(frozen=True)
class TrinoServer:
    port: int
    files: Path
    """Has a folder for each catalog, with its metastore and its data."""

    def connection(self, catalog: str = ICEBERG) -> dict[str, Any]:
        """For the `connection` of a SQLMesh gateway."""
        return {"type": "trino", **self._address(catalog)}

    def sql(self, query: str, catalog: str = ICEBERG) -> list[tuple[Any, ...]]:
        with closing(connect(**self._address(catalog))) as connection:
            return [tuple(row) for row in connection.cursor().execute(query).fetchall()]

    def _address(self, catalog: str) -> dict[str, Any]:
        address = {"host": HOST, "port": self.port, "http_scheme": "http"}
        return {**address, "user": USER, "catalog": catalog, "timezone": "UTC"}


@contextmanager
def trino(folder: Path, java_options: Sequence[str] = ()) -> Iterator[TrinoServer]:
    """All of its files lie in `folder`. Its limits are Trino's defaults."""
    prefix = _prefix()
    home, server = prefix / "opt" / "trino-server", TrinoServer(free_port(), folder / "files")
    _configure(folder, home, server)
    command: list[str | Path] = [
        prefix / "lib" / "jvm" / "bin" / "java",
        *(
            "-cp",
            home / "lib" / "*",
            "-Xms1G",
            "-Xmx6G",
            "-XX:ReservedCodeCacheSize=512M",
            "-Duser.timezone=UTC",
            f"-Djava.io.tmpdir={folder}",
        ),
        # Hadoop starts a chmod for each file that it writes.
        "-Djdk.lang.Process.launchMechanism=vfork",
        *("-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties"),
        *java_options,
        "io.trino.server.TrinoServer",
    ]
    log = folder / "log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as process,
    ):
        try:
            _wait_for(process, server, log)
            yield server
        finally:
            process.kill()


def _configure(folder: Path, home: Path, server: TrinoServer) -> None:
    settings: dict[str, Mapping[str, object]] = {
        "config": {
            "node.environment": "planner",
            "node.bind-ip": HOST,
            "node.internal-address": HOST,
            "http-server.http.port": server.port,
            "http-server.log.enabled": "false",
            "discovery.uri": f"http://{HOST}:{server.port}",
            "web-ui.enabled": "false",
        },
        f"catalog/{ICEBERG}": {
            "connector.name": "iceberg",
            "iceberg.catalog.type": "TESTING_FILE_METASTORE",
            "hive.metastore.catalog.dir": (server.files / ICEBERG).as_uri(),
        },
        f"catalog/{HIVE}": {
            "connector.name": "hive",
            "hive.metastore": "file",
            "hive.metastore.catalog.dir": (server.files / HIVE).as_uri(),
            "hive.security": "allow-all",
        },
    }
    for name, values in settings.items():
        _write_properties(folder / "etc" / f"{name}.properties", values)
    # Loading the other fifty plugins would take most of the start.
    (folder / "plugin").mkdir()
    for plugin in ("iceberg", "hive"):
        (folder / "plugin" / plugin).symlink_to(home / "plugin" / plugin)


def _write_properties(path: Path, values: Mapping[str, object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{key}={value}\n" for key, value in values.items()))


def _prefix() -> Path:
    """Where conda-forge's `trino-server` is installed, with its Java."""
    places = os.pathsep.join([str(Path(sys.prefix, "trino", "bin")), os.environ.get("PATH", "")])
    if found := shutil.which("trino-server", path=places):
        return Path(found).parent.parent
    raise RuntimeError("Found no Trino. Run scripts/install-engines, which installs it from conda-forge.")


def _wait_for(process: subprocess.Popen[Any], server: TrinoServer, log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if "SERVER STARTED" in log.read_text() and _has_a_node(server):
            return
        time.sleep(0.2)
    raise RuntimeError(f"Trino did not start:\n{log.read_text()[-5000:]}")


def _has_a_node(server: TrinoServer) -> bool:
    """For some seconds after its start, Trino finds no node that could read a table."""
    server.sql("CREATE SCHEMA IF NOT EXISTS ready")
    try:
        server.sql("CREATE TABLE IF NOT EXISTS ready.one AS SELECT 1 AS one")
        server.sql("SELECT one FROM ready.one")
    except TrinoQueryError as error:
        if error.error_name != "NO_NODES_AVAILABLE":
            raise
        return False
    server.sql("DROP TABLE ready.one")
    server.sql("DROP SCHEMA ready")
    return True
