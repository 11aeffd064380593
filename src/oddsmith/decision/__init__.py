"""From probabilities to the cheapest action."""
