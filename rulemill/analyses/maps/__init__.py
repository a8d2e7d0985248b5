"""Distances between rules, and a self-organising map that groups them into themes (Li, Kong, Wang and Liu)."""
