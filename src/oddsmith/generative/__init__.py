"""Classifiers by Bayes' rule over a density for each class."""
