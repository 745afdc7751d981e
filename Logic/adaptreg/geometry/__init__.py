"""Grids, volumes, structures and transforms, all in LPS millimetres."""
