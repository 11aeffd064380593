"""The hot loops, and the threads that run them."""
