"""`leaktrace attach`: traces a job that is already running (docs/attach.md)."""
