"""Models of p(y | x) that are fitted directly."""
