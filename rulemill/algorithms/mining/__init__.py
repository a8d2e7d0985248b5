"""Frequent itemsets and association rules, as integer arrays throughout."""
