"""Gene Ontology terms for whole proteomes, on Spark."""
