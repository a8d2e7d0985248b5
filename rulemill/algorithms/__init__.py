"""The mathematics, on arrays and frames."""
