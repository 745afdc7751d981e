"""Metrics, the verdict and the report."""
