"""The ontology as arrays, and what is measured on it."""
