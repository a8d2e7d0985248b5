"""Networks and risk scores: what goes in, how they are compared, and how they are stored and applied."""
