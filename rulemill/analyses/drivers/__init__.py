"""Which columns tell of the target, and how likely a record is to be adverse."""
