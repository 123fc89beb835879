"""Draw the README's figure."""

from matplotlib.figure import Figure

from benchmarks.harness import tally

# For each panel: its title, what its single voter is called, and the legend and style of each case.
PANELS = [
    (
        "Real teams, one reading per record",
        "One screener reads everything",
        {"Team": ("skcrowd", "C0o"), "Team and lead": ("skcrowd, a lead reads 5%", "C1D")},
    ),
    (
        "Real language models",
        "The model alone",
        {"Model and lead": ("skcrowd, a lead reads 10%", "C1D")},
    ),
]


def draw_real_voters(runs, path):
    """Plot each pool's F3 beside that of one voter, and say how often the intervals held."""
    figure = Figure((10, 3.9), layout="constrained")
    for ax, (title, voter, cases) in zip(figure.subplots(1, 2), PANELS, strict=True):
        shown = runs[runs["case"].isin(cases)]
        baseline = shown.groupby("pool")["one voter"].mean().sort_values()
        names = [name.replace("_models:", ", ") for name in baseline.index]
        ax.plot(baseline, names, "x", color="0.3", label=voter)
        for case, rows in shown.groupby("case"):
            name, style = cases[case]
            label = f"{name}; recall in its 90% interval: {tally(rows['recall held'])}"
            ax.plot(rows.groupby("pool")["f3"].mean()[baseline.index], names, style, label=label)
        ax.set(title=title, xlabel="F3")
        ax.set_xlim(right=1.02)
        ax.grid(axis="y", alpha=0.3)
        ax.tick_params(labelsize=8)
        ax.legend(loc="upper right", bbox_to_anchor=(1, -0.2), frameon=False, fontsize=8)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
