"""The search for causes: subgroup discovery, with conditions that are fitted together and tested as a whole."""
