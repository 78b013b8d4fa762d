"""The causal analysis: of the pipeline's postings or of a user's panel, with its bootstrap and its tables."""
