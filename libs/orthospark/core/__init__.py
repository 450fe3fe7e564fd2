"""Settings, schemas, files, errors and progress."""
