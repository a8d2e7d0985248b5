"""Defaults that the config and the algorithms share."""

# A rate must differ from another by this odds ratio to be worth a rule or an alert, however sure the difference is.
LEAST_ODDS_RATIO = 1.25
