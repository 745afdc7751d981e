"""The stages choose voxels by their values, so they cannot run on the meta device as the networks can.

They run on the CPU with meta as the default device: a tensor made without naming its device lands there, and fails.
"""

import numpy as np
import torch

from adaptreg.phantoms.patient import make_patient
from adaptreg.stages.estimate import Estimate
from adaptreg.stages.linear import fit_linear
from adaptreg.stages.patches import fit_patches
from adaptreg.stages.refinement import refine
from adaptreg.stages.scan import Pair, Scan
from adaptreg.stages.unfolding import unfolded
from adaptreg.stages.wall import fit_wall


def test_every_tensor_is_made_on_the_pairs_device():
    patient = make_patient("neck", 4, spacing_mm=5.0)
    with torch.device("meta"):
        pair, estimate = Pair(Scan(patient.fixed, "cpu"), Scan(patient.moving, "cpu")), Estimate()
        for stage in (fit_linear, fit_wall, fit_patches, refine):
            estimate = stage(pair, estimate)
        transform = unfolded(estimate.fixed_to_moving)
    found = transform.map_points(torch.tensor(patient.landmarks_fixed_mm).float()).numpy()
    assert np.linalg.norm(found - patient.landmarks_moving_mm, axis=1).mean() < 3
