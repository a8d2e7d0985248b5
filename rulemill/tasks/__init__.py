"""The steps. Each has a module whose `run` reads tables, computes, and writes tables."""
