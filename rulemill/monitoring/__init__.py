"""Checking new batches against a baseline, and telling people when it matters."""
