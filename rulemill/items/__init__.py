"""From clean rows to items. Fitting is apart from applying, so that stored items apply to any records."""
