"""Deformable registration and contour propagation for adaptive radiotherapy."""

__version__ = "0.1.0"
