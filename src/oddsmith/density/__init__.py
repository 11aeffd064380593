"""Estimates of p(x): empirical, histogram and kernel."""
