"""The evaluate job: gold sets, prompts, the comparison of methods, and the matching of employers."""
