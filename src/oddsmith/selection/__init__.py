"""Choose among models: compare them on held-out rows, or blend them."""
