"""The base classes of records, results and settings."""
