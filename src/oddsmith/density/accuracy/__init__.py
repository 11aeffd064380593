"""How far a density estimate may be from the truth."""
