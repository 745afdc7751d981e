"""How the verdict as it stands does on a set of cases."""

from collections import Counter, defaultdict

from scipy.stats import spearmanr

from adaptreg.quality.checks import VERDICTS
from adaptreg.quality.verdict import judge
from quality.verdict_study.cases import WITH_ANSWER

_MUST_FAIL = ("moved 30 mm", "other anatomy", "noise", "shuffled slices")


def print_scores(cases):
    counts, ranks, surprises = defaultdict(Counter), defaultdict(list), []
    for case in cases:
        found = judge(case.evidence, case.transform, case.before, case.after)
        counts[case.kind][found.verdict] += 1
        if _is_surprise(case, found.verdict) or (case.group, case.variant) == ("shared", "result"):
            doubts = [f"{check.name} {check.shown}" for check in found.checks if check.verdict != "pass"]
            figures = f"true {case.error_mm or 0:.1f}, estimated {found.uncertainty_mm or 0:.1f}"
            surprises.append(f"{case.group} {case.name}, {case.variant}: {found.verdict}; {figures}; {doubts}")
        if case.group not in WITH_ANSWER or found.uncertainty_mm is None:
            continue
        ranks["whole cases"].append((found.uncertainty_mm, case.error_mm))
        for structure in found.structures:
            pair = structure.uncertainty_mm, case.surface_errors_mm.get(structure.name)
            if None not in pair:
                ranks["structures"].append(pair)
                ranks[f"structures, {case.source}"].append(pair)
                if case.variant == "result":
                    ranks["structures of unspoilt results"].append(pair)
                if pair[1] > 5:
                    counts["structures over 5 mm"][structure.verdict] += 1
    print("| Cases | Pass | Review | Fail |\n|---|---|---|---|")
    for kind, verdicts in sorted(counts.items()):
        print(f"| {kind} |", *(f"{verdicts[verdict]} |" for verdict in VERDICTS))
    for name, pairs in ranks.items():
        print(f"Spearman over {len(pairs)} {name}: {spearmanr(pairs).statistic:.2f}")
    print(*surprises, sep="\n")


def _is_surprise(case, verdict):
    if case.kind in _MUST_FAIL:
        return verdict != "fail"
    if case.kind.endswith("under 2 mm"):
        return verdict != "pass"
    return verdict == "pass" and (case.kind.endswith("over 5 mm") or case.kind.startswith("two"))
