"""Where to inspect first: each site by the chance that its next record is adverse, and a backtest of that."""
