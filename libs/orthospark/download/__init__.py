"""Publishers' files."""
