"""Pictures of fitted classifiers."""
