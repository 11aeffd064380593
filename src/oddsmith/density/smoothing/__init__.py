"""A kernel estimate whose bandwidth is settled: its shapes, sums, bounds and tails."""
