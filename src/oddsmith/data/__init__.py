"""From any table to a schema and a source of blocks."""
