"""Flags, logging, exit codes, and creating Spark."""
