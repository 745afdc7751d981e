"""Headless training and evaluation of the registration networks."""
