"""What a run gives back: its tables, its report, and its answers for new records."""
