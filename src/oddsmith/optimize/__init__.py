"""Optimisers and their stopping rule. Nothing here knows about data."""
