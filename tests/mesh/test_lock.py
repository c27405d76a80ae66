"""tests/real_engines has the lock itself, which needs Postgres."""

from unittest import mock

from planner.mesh.state.lock import is_applying, locked


def test_a_state_with_no_lock_is_named_in_a_warning():
    project = mock.Mock()
    project.context.config.get_state_connection().configure_mock(
        type_="mysql", DIALECT="mysql", DISPLAY_NAME="MySQL"
    )
    with locked(project, "planner: prod", 0) as lock:
        lock.check()
        [warning] = lock.warnings
    assert warning.startswith("The state is in MySQL, where the planner has no lock.")
    assert is_applying(project) is None
