"""What each feature outside planning needs from SQLMesh, one file for each need."""
