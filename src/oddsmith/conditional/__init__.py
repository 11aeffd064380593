"""The distribution of a number, given a row."""
