"""The weights of the error estimate, and what the limits are chosen from."""

from collections import defaultdict

import numpy as np
import torch
from scipy.optimize import minimize

from adaptreg.quality.checks import run_checks
from adaptreg.quality.uncertainty import estimated_error_mm, features

_BLOCKS_A_CASE = 300


def fit_weights(cases):
    """Least squares on the logarithm of the error, block by block and case by case."""
    generator, samples, truths = torch.Generator().manual_seed(0), defaultdict(list), []
    for case in cases:
        if case.local_error_mm is not None and case.evidence.common.sum() > 5:
            picked = torch.multinomial(case.evidence.common.flatten(), _BLOCKS_A_CASE, True, generator=generator)
            truths.append(case.local_error_mm.flatten()[picked].clamp(0.3, 30))
            for name, values in features(case.evidence).items():
                samples[name].append(values.flatten()[picked])
    local, truth = {name: torch.stack(rows).double() for name, rows in samples.items()}, torch.stack(truths).double()
    scales = torch.tensor([float(values.std()) or 1.0 for values in local.values()], dtype=torch.float64)

    def loss(scaled):
        scaled = torch.tensor(scaled, requires_grad=True)
        estimate = estimated_error_mm(local, dict(zip(local, scaled / scales, strict=True)))
        by_case = (estimate.mean(1) / truth.mean(1)).log()
        value = (
            (estimate / truth).log().square().mean() + 2 * by_case.square().mean() + 0.02 * scaled[2:].square().sum()
        )
        value.backward()
        return value.item(), scaled.grad.numpy()

    bounds = [(None if name == "constant" else 0, None) for name in local]
    best = minimize(loss, [2.0 * (name == "shift") for name in local], jac=True, bounds=bounds).x
    return {
        name: float(f"{w / s:.3g}") for name, w, s in zip(local, best, scales.tolist(), strict=True) if abs(w) > 0.01
    }


def print_ranges(cases, weights):
    """Each check's least, median and largest value in each kind of case."""
    values = defaultdict(lambda: defaultdict(list))
    for case in cases:
        error_mm = case.evidence.mean(estimated_error_mm(features(case.evidence), weights))
        for check in run_checks(case.evidence, error_mm):
            if check.value is not None:
                values[check.name][case.kind].append(check.value)
    for name, kinds in values.items():
        print(name)
        for kind, found in sorted(kinds.items()):
            print(f"  {kind:36}{len(found):4}", *(f"{v:8.3f}" for v in np.percentile(found, [0, 50, 100])))
