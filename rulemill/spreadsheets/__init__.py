"""Tables as files for spreadsheets. No cell is ever a formula, and no row or character is dropped."""
