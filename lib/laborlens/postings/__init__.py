"""From raw files to clean postings with a firm and no duplicates."""
