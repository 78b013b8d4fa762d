"""Occupation coding: of a user's answers, and of the pipeline's postings."""
