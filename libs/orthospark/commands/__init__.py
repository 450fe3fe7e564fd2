"""The public Python API: one module, and one function, per command."""
