"""How well anomalies are ranked on labelled tables, beside the peers. Labels reach no model."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import rcf3
from pyod.models.inne import INNE
from pyod.models.knn import KNN
from river import anomaly, preprocessing
from sklearn.ensemble import IsolationForest as ScikitForest
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.quality import print_headings, print_row
from stream_iforest import Detector, IsolationForest, RobustIsolationForest

MOST_ROWS = 8000
WARM_UP = 1000
SPLITS = 3


def _half_space_trees(rows, seed):
    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=seed)
    scores = []
    for event in (dict(enumerate(row)) for row in rows.tolist()):
        scores.append(model.score_one(event))
        model.learn_one(event)
    return np.array(scores)


def _rcf3(kind):
    def stream(rows, seed):
        model, scores = kind(input_dim=rows.shape[1], seed=seed), []
        for row in rows.tolist():
            scores.append(model.score(row))
            model.update(row)
        return np.array(scores)

    return stream


def _detector(rows, seed):
    fields = {f"x{column}": "number" for column in range(rows.shape[1])}
    return Detector(seed=seed, fields=fields).process(rows)


# Each gives scores that are higher for stranger rows.
FITTED: dict[str, Callable] = {
    "robust": lambda fit, rows, seed: (
        RobustIsolationForest(random_state=seed).fit(fit).anomaly_score(rows)
    ),
    "classic": lambda fit, rows, seed: (
        IsolationForest(random_state=seed).fit(fit).anomaly_score(rows)
    ),
    "scikit-learn": lambda fit, rows, seed: (
        -ScikitForest(random_state=seed).fit(fit).score_samples(rows)
    ),
    "PyOD kNN": lambda fit, rows, seed: KNN().fit(fit).decision_function(rows),
    "PyOD iNNE": lambda fit, rows, seed: INNE(random_state=seed).fit(fit).decision_function(rows),
}
STREAMED: dict[str, Callable] = {
    "our score": lambda rows, seed: _detector(rows, seed).score,
    "our rarity": lambda rows, seed: _detector(rows, seed).rarity,
    "River HST": _half_space_trees,
    "rcf3 RCF": _rcf3(rcf3.Forest),
    "rcf3 OIF": _rcf3(rcf3.OnlineIForest),
}


def split(labels, seed):
    """Rows to fit on, of which at most 0.5% are anomalies, and others to judge."""
    order = np.random.default_rng(seed).permutation(len(labels))
    first, rest = np.split(order, [min(len(order) // 2, MOST_ROWS)])
    spare = first[labels[first] == 1][int(0.005 * (labels[first] == 0).sum()) :]
    more_anomalies = rest[labels[rest] == 1][:100]
    return first[~np.isin(first, spare)], rest[np.isin(rest, [*rest[:MOST_ROWS], *more_anomalies])]


def fitted(rows, labels, seed):
    fit, judge = split(labels, seed)
    return labels[judge], [score(rows[fit], rows[judge], seed) for score in FITTED.values()]


def streamed(rows, labels, seed):
    """The same rows as one stream, each scored before it is learned."""
    fit, judge = split(labels, seed)
    if len(fit) < WARM_UP:
        return None
    stream = rows[[*fit[-2 * WARM_UP :], *np.random.default_rng(seed).permutation(judge)]]
    truth = labels[np.random.default_rng(seed).permutation(judge)]
    return truth, [score(stream, seed)[-len(judge) :] for score in STREAMED.values()]


def print_table(names, protocol, paths, seeds):
    print_headings("ROC AUC / average precision", names)
    means = []
    for path in paths:
        with np.load(path) as table:
            runs = [protocol(table["X"].astype(float), table["y"], seed) for seed in range(seeds)]
        if None not in runs:
            figures = [
                [(roc_auc_score(truth, s), average_precision_score(truth, s)) for s in scores]
                for truth, scores in runs
            ]
            means.append(np.mean(figures, axis=0))
            print_figures(path.stem, means[-1])
    print_figures("**mean**", np.mean(means, axis=0), digits=3)


def print_figures(name, figures, digits=2):
    cells = [f"{auc:.{digits}f} / {precision:.{digits}f}" for auc, precision in figures]
    best = figures[:, 0].argmax()
    cells[best] = f"**{cells[best]}**"
    print_row(name, *cells)


def report(folder: Path) -> None:
    paths = sorted(folder.glob("*.npz"))
    print_table(FITTED, fitted, paths, SPLITS)
    print_table(STREAMED, streamed, paths, 1)
