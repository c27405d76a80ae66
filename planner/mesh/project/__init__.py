"""Opens a SQLMesh project, and turns what goes wrong in it into clear errors."""
