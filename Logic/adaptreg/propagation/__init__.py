"""Structures, points and dose through a transform."""
