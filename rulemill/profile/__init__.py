"""A first config for a file: what its columns seem to be, written down for the user to correct."""
