"""Delta tables and the manifest that says which of their rows count."""
