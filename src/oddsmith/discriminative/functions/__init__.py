"""The score functions: feature maps in front of a linear model, a neural network, and the user's own."""
