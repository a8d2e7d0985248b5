"""Records, their split and their items, in memory. Fitting is apart from applying, so that items suit any records."""
