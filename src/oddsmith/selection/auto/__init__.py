"""`AutoClassifier`: fit several of our models, and blend them by held-out log loss."""
