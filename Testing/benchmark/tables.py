"""The benchmark's rows as Markdown tables and a plot."""

from statistics import geometric_mean

NAMES = {"adaptreg": "adaptreg", "convexadam": "ConvexAdam", "greedy": "greedy", "elastix": "elastix", "ants": "ANTs"}
GROUPS = ("simulated", "real", "two patients")


def markdown(header, lines):
    return "\n".join("| " + " | ".join(cells) + " |" for cells in (header, ["---"] * len(header), *lines))


def share(row, tool="adaptreg"):
    return row["tools"][tool]["error_mm"] / row["best_peer_mm"]


def accuracy_table(rows):
    lines = []
    for group in GROUPS:
        members = [row for row in rows if row["group"] == group]
        for row in members:
            ours = row["tools"]["adaptreg"]
            figures = [f"{value:.2f}" for value in (ours["error_mm"], row["best_peer_mm"], share(row))]
            dice = f"{ours['dice']:.3f}" if "dice" in ours else ""
            costs = [f"{ours[key]:.1f}" for key in ("seconds", "whole_seconds", "peak_gb")]
            lines.append([row["case"], *figures, dice, f"{ours['folded_percent']:g}", ours["verdict"], *costs])
        if members:
            lines.append([f"**{group}**", "", "", f"**{geometric_mean(map(share, members)):.2f}**", *[""] * 6])
    header = ["Case", "Error (mm)", "Best peer (mm)", "Share", "Dice", "Folded (%)", "Verdict"]
    return markdown([*header, "Registration (s)", "Command (s)", "Memory (GB)"], lines)


def mean_of(rows, tool, key):
    return geometric_mean(row["tools"][tool][key] for row in rows)


def speed_table(rows):
    ours, whole = mean_of(rows, "adaptreg", "seconds"), mean_of(rows, "adaptreg", "whole_seconds")
    lines = []
    for tool in rows[0]["tools"]:
        seconds = mean_of(rows, tool, "seconds")
        ratios = [f"{seconds / ours:.1f}", f"{seconds / whole:.1f}"] if tool != "adaptreg" else ["", ""]
        folded = sum(row["tools"][tool]["folded_percent"] > 0 for row in rows)
        lines.append([NAMES[tool], f"{seconds:.1f}", *ratios, str(folded)])
    header = ["Tool", "Registration (s)", "Times our registration", "Times our whole command", "Cases with folding"]
    return markdown(header, lines)


def draw_plot(rows, path):
    from matplotlib.figure import Figure

    rows = [row for row in rows if row["group"] != "two patients"]
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for number, tool in enumerate(rows[0]["tools"]):
        shares, colour = [share(row, tool) for row in rows], f"C{number}"
        axes.scatter([row["tools"][tool]["seconds"] for row in rows], shares, s=14, color=colour, alpha=0.45, lw=0)
        axes.scatter(mean_of(rows, tool, "seconds"), geometric_mean(shares), s=110, color=colour, label=NAMES[tool])
    axes.axhline(1, color="grey", lw=0.8, ls="--")
    axes.set(
        xlim=(0, None), ylim=(0, None), xlabel="Registration on two cores (s)", ylabel="Error over the best peer's"
    )
    axes.set_title("Small dots: cases of one patient. Large dots: their geometric mean", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(markerscale=0.6)
    figure.savefig(path, dpi=110)
