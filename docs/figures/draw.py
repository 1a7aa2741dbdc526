"""Draws the figures of docs/algorithms.md from made-up data: `python docs/figures/draw.py`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.metrics import roc_auc_score

from stream_iforest import IsolationForest, SCiForest

CALM, ALARM, THIRD = "#3b76af", "#d1352b", "#d98e04"
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "figures",
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def dots(axes, rows, colour, label=None, size=3, most=150):
    axes.plot(*rows[:most].T, ".", color=colour, ms=size, label=label, clip_on=False)
    axes.set(xticks=[], yticks=[])


def counted(axes, ticks, **labels):
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()
    axes.set(**labels)


def ring(rng, count, radius):
    angles = rng.uniform(0, 2 * np.pi, count)
    return np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(*radius, (count, 1))


def auc(normal, strange):
    """Of path lengths."""
    return roc_auc_score([1] * len(normal) + [0] * len(strange), np.concatenate([normal, strange]))


def path_lengths(rng, left, right):
    normal, strange = rng.normal(size=(2000, 2)), ring(rng, 40, (4, 6))
    forest = IsolationForest(random_state=0).fit(np.vstack([normal, strange]))
    for rows, colour, label in (normal, CALM, "normal"), (strange, ALARM, "anomalies"):
        dots(left, rows, colour)
        shares, edges = np.histogram(forest.path_length(rows), np.arange(2, 16, 0.5))
        right.stairs(shares / len(rows), edges, fill=True, color=colour, alpha=0.8, label=label)
    right.set(xlabel="mean path length", ylabel="share of the class")
    right.legend(loc="upper center")


def trees(rng, left, right):
    rows, probes = rng.normal(size=(2000, 2)), np.array([[0.0, 0.0], [3.5, 3.5]])
    counts = [1, 3, 10, 30, 100, 300, 1000]
    lengths = np.array(
        [
            [
                IsolationForest(n_estimators=t, random_state=s).fit(rows).path_length(probes)
                for t in counts
            ]
            for s in range(40)
        ]
    )
    dots(left, rows, "grey")
    for probe, (colour, label) in enumerate([(CALM, "a normal row"), (ALARM, "an anomaly")]):
        dots(left, probes[probe : probe + 1], colour, size=12)
        low, middle, high = np.quantile(lengths[:, :, probe], [0.05, 0.5, 0.95], axis=0)
        right.fill_between(counts, low, high, color=colour, alpha=0.25, lw=0)
        right.plot(counts, middle, color=colour, label=label)
    counted(right, counts, xlabel="trees", ylabel="mean path length")
    right.legend(loc="center right")


def sample_size(rng, left, right):
    normal = rng.normal(size=(8000, 2))
    strange = rng.normal(0, 0.15, (400, 2)) + rng.permutation([[3.2, 2.6], [-3, 2.8]] * 200)
    rows, sizes = np.vstack([normal, strange]), [16, 64, 256, 1024, 4096]
    masked, swamped = [], []
    for size in sizes:
        forest = IsolationForest(n_estimators=400, max_samples=size, random_state=0).fit(rows)
        usual, short = forest.path_length(normal), forest.path_length(strange)
        masked.append(100 * np.mean(short > np.quantile(usual, 0.05)))
        swamped.append(100 * np.mean(usual < np.median(short)))
    dots(left, normal, CALM, most=300)
    dots(left, strange, ALARM, most=40)
    right.plot(sizes, masked, "o-", color=ALARM, label="anomalies masked")
    right.plot(sizes, swamped, "o-", color=CALM, label="normal rows swamped")
    counted(right, sizes, xlabel="sample size ψ", ylabel="percent")
    right.legend()


def height_limit(rng, left, right):
    normal = rng.normal(size=(4000, 2))
    kinds = {
        "a dense cluster": (rng.normal(6, 0.05, (400, 2)), ALARM),
        "scattered": (ring(rng, 30, (3, 3.6)), THIRD),
    }
    rows = np.vstack([normal, *(strange for strange, _ in kinds.values())])
    forest, limits = (
        IsolationForest(n_estimators=400, random_state=0).fit(rows),
        [1, 2, 4, 8, 16, 32],
    )
    dots(left, normal, CALM)
    for label, (strange, colour) in kinds.items():
        dots(left, strange, colour, most=30)
        found = [auc(*(forest.path_length(r, h) for r in (normal, strange))) for h in limits]
        right.plot(limits, found, "o-", color=colour, label=label)
    counted(right, limits, xlabel="height limit", ylabel="ROC AUC")
    right.legend()


def sciforest(rng, left, right):
    normal = rng.normal(size=(4000, 1)) + rng.normal(0, 0.1, (4000, 2))
    strange = rng.normal([0.7, -0.7], 0.02, (200, 2))
    dots(left, normal, CALM)
    dots(left, strange, ALARM, most=10)
    for kind, colour in (IsolationForest, THIRD), (SCiForest, ALARM):
        forest = kind(random_state=0).fit(np.vstack([normal, strange]))
        usual, short = forest.path_length(normal), forest.path_length(strange)
        shares = np.linspace(0, 0.3, 61)
        caught = [100 * np.mean(short < cut) for cut in np.quantile(usual, shares)]
        right.plot(100 * shares, caught, color=colour, label=kind.__name__)
    right.set(xlabel="percent of normal rows flagged", ylabel="percent of the cluster flagged")
    right.legend()


if __name__ == "__main__":
    plt.rcParams.update(STYLE)
    for draw in path_lengths, trees, sample_size, height_limit, sciforest:
        figure, panels = plt.subplots(
            1, 2, figsize=(7.5, 2.7), width_ratios=(2, 3), layout="constrained"
        )
        draw(np.random.default_rng(0), *panels)
        figure.savefig(Path(__file__).with_name(f"{draw.__name__}.svg"), metadata={"Date": None})
