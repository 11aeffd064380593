"""The HTML report: one file, for someone who will not read code."""
