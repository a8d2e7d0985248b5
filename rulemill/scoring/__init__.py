"""Applying a finished run to new records."""
