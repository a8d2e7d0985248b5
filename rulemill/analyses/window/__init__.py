"""The operating window: which settings to keep to, and what that would gain."""
