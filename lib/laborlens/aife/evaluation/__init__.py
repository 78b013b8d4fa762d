"""Evidence that the score measures what it claims to: gold sets, baselines and metrics."""
