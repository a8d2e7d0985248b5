"""Classifying records by a rule list and by class profiles (He, Liu and Zhang)."""
