"""The order of the steps, with Prefect or without."""
