"""`oddsmith density`: its options, and what it fits, prints and writes."""
