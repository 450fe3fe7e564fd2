"""Other people's files, read into Arrow."""
