"""Every use of a private part of SQLMesh, and every change to its behaviour."""
