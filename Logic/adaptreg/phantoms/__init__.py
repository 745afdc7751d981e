"""Synthetic patients with known motion."""
