"""The three cleaning passes: format, missing values and logic. Each repair is counted, and no row vanishes."""
