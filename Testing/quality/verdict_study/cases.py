"""Each pair is registered once. Its stages' results and spoilt copies of its last result are the cases."""

import pickle
import zlib
from dataclasses import dataclass, field, replace

import numpy as np
import torch
import torch.nn.functional as F

from adaptreg.geometry.sampling import as_float_tensor, resample
from adaptreg.geometry.transform import Transform
from adaptreg.methods.pipeline import run
from adaptreg.propagation.structures import carry
from adaptreg.quality.evidence import Evidence, gather
from adaptreg.quality.metrics import compare_structures, landmark_errors_mm
from adaptreg.settings import Settings
from adaptreg.stages.estimate import Estimate
from adaptreg.stages.scan import Pair, Scan
from quality.verdict_study import spoiling
from quality.verdict_study.pairs import recipes

WITH_ANSWER = ("phantom", "moved CT", "shared")
# The real training pairs have no known answer. They teach how well real scans match, with this as their result's error.
ASSUMED_REAL_ERROR_MM = 2.0


@dataclass
class Case:
    group: str
    name: str
    variant: str
    evidence: Evidence
    transform: Transform
    error_mm: float | None = None
    local_error_mm: torch.Tensor | None = None
    before: tuple = ()
    after: tuple = ()
    surface_errors_mm: dict = field(default_factory=dict)

    @property
    def source(self):
        return {"phantom": "generated", "moved CT": "generated"}.get(self.group, self.group)

    @property
    def kind(self):
        if self.variant == "moved 30 mm":
            return self.variant
        if self.error_mm is None:
            return self.group
        if self.group not in WITH_ANSWER:
            return f"{self.group}, {'as registered' if self.variant == 'result' else 'spoilt or stopped early'}"
        size = "under 2 mm" if self.error_mm < 2 else "over 5 mm" if self.error_mm > 5 else "2 to 5 mm"
        return f"{self.source}, {size}"


def cases(part, data, cache):
    for group, name, make in recipes(part, data):
        key = f"{part} {group} {name}"
        yield from _cached(cache / "cases" / key, _cases_of, group, name, make, cache, key)


def _cached(path, make, *arguments):
    """The cache is this script's own; remove it when the registration or the evidence changes."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(make(*arguments)))
    return pickle.loads(path.read_bytes())


def _registered(scans):
    registration = run(scans.fixed, scans.moving, Settings(scans.method))
    return registration.estimate, registration.stages


def _cases_of(group, name, make, cache, key):
    scans = _cached(cache / "scans" / key, make)
    estimate, stages = _cached(cache / "registered" / key, _registered, scans)
    pair, result = Pair(Scan(scans.fixed), Scan(scans.moving)), estimate.fixed_to_moving
    found = [Case(group, name, "result", gather(pair, estimate), result)]
    if group not in (*WITH_ANSWER, "real pair"):
        return found
    variants = {f"after {stage.name}": stage.fixed_to_moving for stage in (stages[0], stages[-2])}
    variants |= _spoilt(result, pair, found[0].evidence.seen, np.random.default_rng(zlib.crc32(key.encode())))
    for variant, transform in variants.items():
        spoilt = Estimate(transform) if variant == "after linear" else replace(estimate, fixed_to_moving=transform)
        found.append(Case(group, name, variant, gather(pair, spoilt), transform))
    for case in found:
        _score(case, scans, result)
    return found


def _spoilt(result, pair, seen, rng):
    places, controls = seen.grid.to_mm(np.argwhere(seen.values)[:, ::-1]), pair.controls

    def vector(low, high):
        return spoiling.any_direction(rng) * rng.uniform(low, high)

    return {
        "moved 30 mm": spoiling.shifted(result, vector(30, 30)),
        "nudged": spoiling.shifted(result, vector(0.3, 1.2)),
        "shifted": spoiling.shifted(result, vector(2, 8)),
        "turned": spoiling.turned(result, vector(1, 6), places.mean(0)),
        "rippled": spoiling.rippled(result, controls, rng.uniform(1, 7), rng.uniform(50, 100), rng),
        "bumped": spoiling.bumped(result, controls, rng.choice(places), vector(6, 22), rng.uniform(25, 60)),
    }


def _score(case, scans, result):
    """A shared case's error is its landmarks' or else its surfaces'; a generated one's is the mean over the body."""
    if scans.moving_structures:
        after = carry(scans.moving_structures, case.transform, scans.fixed.grid)
        case.before, case.after = scans.moving_structures, [replace(s, occupancy=s.mask) for s in after]
        scores = compare_structures(after, scans.fixed_structures)
        case.surface_errors_mm = {name: score.msd_mm for name, score in scores.items() if score.msd_mm is not None}
    if scans.landmarks is not None:
        case.error_mm = float(landmark_errors_mm(case.transform, *np.hsplit(scans.landmarks, 2)).mean())
    elif case.group == "shared":
        case.error_mm = float(np.mean(list(case.surface_errors_mm.values())))
    else:
        grid, seen = case.evidence.blocks.with_spacing(8.0), case.evidence.seen
        truth = scans.true_points(Transform().map_grid(grid)) if scans.true_points else result.map_grid(grid)
        errors = (case.transform.map_grid(grid) - truth).norm(dim=-1)
        if not scans.true_points:
            errors = (errors**2 + ASSUMED_REAL_ERROR_MM**2).sqrt()
        weights = resample(as_float_tensor(seen.values), seen.grid, grid, average=True) + 1e-6
        sums = F.adaptive_avg_pool3d(torch.stack([errors * weights, weights]), case.evidence.blocks.shape)
        case.local_error_mm, case.error_mm = sums[0] / sums[1], float(sums[0].sum() / sums[1].sum())
