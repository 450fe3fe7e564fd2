"""The Spark stages: ingest, search, train, score."""
