"""What contracts promise, whether a project keeps to them, and the bump that a change needs."""
