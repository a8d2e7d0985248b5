"""Association rules: mining them, testing them, and listing the findings."""
