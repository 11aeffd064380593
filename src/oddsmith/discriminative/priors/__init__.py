"""The priors, and how the data choose their strength."""
