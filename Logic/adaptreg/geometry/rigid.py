"""Rigid motions as matrices, and as the shifts and angles that a therapist reads."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike


def rigid_matrix(angles_deg: ArrayLike, shift_mm: ArrayLike = 0.0, centre_mm: ArrayLike = (0, 0, 0)) -> np.ndarray:
    """Turn about the L, then the P, then the S axis through a centre, and then shift."""
    matrix = np.eye(4)
    for axis, angle in enumerate(np.radians(angles_deg)):
        turn, plane = np.eye(4), [(axis + 1) % 3, (axis + 2) % 3]
        turn[np.ix_(plane, plane)] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        matrix = turn @ matrix
    matrix[:3, 3] = np.add(centre_mm, shift_mm) - matrix[:3, :3] @ np.asarray(centre_mm)
    return matrix


def shifts_and_angles(matrix: np.ndarray, centre_mm: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `rigid_matrix`, in millimetres and degrees. A uniform scale is ignored."""
    turn = matrix[:3, :3] / np.cbrt(np.linalg.det(matrix[:3, :3]))
    angles = np.arctan2([turn[2, 1], -turn[2, 0], turn[1, 0]], [turn[2, 2], np.hypot(*turn[2, 1:]), turn[0, 0]])
    return matrix[:3, :3] @ np.asarray(centre_mm) + matrix[:3, 3] - centre_mm, np.degrees(angles)


def best_rigid_fit(sources_mm: np.ndarray, targets_mm: np.ndarray) -> np.ndarray:
    """The rigid matrix that takes the sources nearest to the targets, by least squares."""
    source_centre, target_centre = sources_mm.mean(0), targets_mm.mean(0)
    u, _, vt = np.linalg.svd((targets_mm - target_centre).T @ (sources_mm - source_centre))
    matrix = np.eye(4)
    matrix[:3, :3] = u @ np.diag([1, 1, np.linalg.det(u @ vt)]) @ vt
    matrix[:3, 3] = target_centre - matrix[:3, :3] @ source_centre
    return matrix
