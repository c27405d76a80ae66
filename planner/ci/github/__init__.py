"""GitHub: the event that started a run, the REST API, and the files and commands of an Actions runner."""
