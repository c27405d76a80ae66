"""Each engine starts when the first test asks for it, and once."""

import shutil
from pathlib import Path

import pytest

pytest.register_assert_rewrite(
    "tests.real_engines.digests", "tests.real_engines.spark", "tests.real_engines.story"
)


@pytest.fixture(scope="session")
def postgres_server():
    from scripts.postgres import postgres

    # Each test copies a database or two, which a disk takes long to delete.
    memory = Path("/dev/shm")
    has_room = memory.is_dir() and shutil.disk_usage(memory).free > 2 * 2**30
    with postgres(parent=memory if has_room else None) as server:
        yield server


@pytest.fixture(scope="session")
def postgres_template(tmp_path_factory, postgres_server):
    from tests.real_engines.postgres import make_template

    return make_template(tmp_path_factory.mktemp("postgres") / "project", postgres_server)


@pytest.fixture
def postgres(tmp_path, postgres_server, postgres_template):
    """As the `warehouse` fixture."""
    from tests.real_engines.postgres import PostgresWarehouse

    return PostgresWarehouse(tmp_path / "project", postgres_server, postgres_template)


@pytest.fixture(scope="session")
def spark_session(tmp_path_factory):
    from tests.real_engines.spark import session

    with pytest.MonkeyPatch.context() as environment:
        # Otherwise Spark looks up the machine's name, and listens there.
        environment.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        with session(tmp_path_factory.mktemp("spark")) as spark:
            yield spark


@pytest.fixture
def spark(tmp_path, spark_session, template):
    """As the `warehouse` fixture, except that the sources are shared and must stay as they are."""
    from tests.real_engines.spark import SparkWarehouse

    yield SparkWarehouse(tmp_path / "project", spark_session, template)
    for schema in ("w", "w__dev"):
        spark_session.sql(f"DROP SCHEMA IF EXISTS {schema} CASCADE")
