"""From exposed occupations to where their workers tend to go."""
