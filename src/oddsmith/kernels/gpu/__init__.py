"""The GPU's forms of the hot operations. Each module mirrors the one of its name in `kernels`.

Rows, and answers for each row, are CuPy arrays. Parameters and totals are small, and stay NumPy arrays.
"""
