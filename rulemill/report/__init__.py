"""The results in words and as an HTML page. They are computed first, and rendered second."""
