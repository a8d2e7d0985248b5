"""A fuzzy taxonomy of the items, whose groups become items too (Li, Kong, Wang and Liu)."""
