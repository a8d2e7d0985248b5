"""The analyses, a folder each. Each takes a Dataset and settings, and gives numbers and codes.

`model.py` has the object that is fitted, `wording.py` makes sentences of it, `section.py` shows it in the report, and
`scoring.py`, if there is one, applies it to new records.
"""
