"""The steps, a module each: `STEP` declares it, and its `run` loads, fits and returns tables.

Tracked runs, untracked runs, Dask and `analyse` all execute these declarations. A `run` imports what it needs when it
is called, since a cached step must not wait for the numerical libraries.
"""
