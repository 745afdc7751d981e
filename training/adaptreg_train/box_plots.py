"""One picture for each metric: a group of boxes for each structure, and a box for each evaluation."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from adaptreg_train.scores import METRICS, Measure

Results = Mapping[str, Mapping[Measure, Mapping[str, float]]]
"""For each evaluation and measure, each patient's value."""

_TALLEST_INCHES = 200


def draw_box_plots(folder: Path, results: Results) -> None:
    # A structure's name is text, even with dollar signs in it.
    with rc_context({"text.parse_math": False}):
        for metric in METRICS:
            if structures := [s for m, s in next(iter(results.values())) if m == metric]:
                _figure(metric, structures, results).savefig(folder / f"{metric}.png", dpi=130)


def _figure(metric: str, structures: list[str], results: Results) -> Figure:
    height = 1.5 + len(structures) * (0.15 + 0.18 * len(results))
    figure = Figure(figsize=(8, min(height, _TALLEST_INCHES)), layout="constrained")
    axes, width, keys = figure.subplots(), 0.8 / len(results), []
    for n, measures in enumerate(results.values()):
        values = [list(measures[metric, structure].values()) for structure in structures]
        places = np.arange(len(structures)) - 0.4 + (n + 0.5) * width
        drawn = axes.boxplot(
            values,
            positions=places,
            widths=0.8 * width,
            orientation="horizontal",
            patch_artist=True,
            showfliers=False,
            boxprops={"facecolor": f"C{n}", "alpha": 0.45},
            medianprops={"color": "black"},
        )
        axes.plot(np.concatenate(values), np.repeat(places, [len(v) for v in values]), ".", color=f"C{n}", zorder=3)
        keys.append(drawn["boxes"][0])
    axes.set_yticks(range(len(structures)), structures)
    axes.set(xlabel=f"{METRICS[metric]}; a dot is a patient", ylim=(len(structures) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    figure.legend(keys, list(results), loc="outside upper center", ncols=min(len(keys), 4), frameon=False)
    return figure
