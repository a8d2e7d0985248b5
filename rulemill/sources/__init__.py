"""Reading files and databases into Arrow tables. Text stays text here; `cleaning` gives it types."""
