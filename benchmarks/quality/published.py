"""Our forests beside published results.

The folder holds ADBench's tables (github.com/Minqi824/ADBench) as NAME.npz, such as `cardio.npz`.
"""

from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.quality import print_headings, print_row
from stream_iforest import IsolationForest, RobustIsolationForest, SCiForest

FORESTS = {"classic": IsolationForest, "robust": RobustIsolationForest, "SCiForest": SCiForest}
SEEDS = range(10)

# ROC AUC. Liu, Ting and Zhou, "Isolation Forest", ICDM 2008, Table 3.
PAPER = {
    "http": 1.00, "cover": 0.88, "smtp": 0.88, "shuttle": 1.00, "mammography": 0.86,
    "annthyroid": 0.82, "satellite": 0.71, "pima": 0.67, "breastw": 0.99, "ionosphere": 0.85,
}  # fmt: skip
# ROC AUC and precision at N of the Isolation Forest in PyOD's benchmark, on a 60/40 split.
PYOD = {
    "cardio": (0.921, 0.504), "glass": (0.757, 0.073), "ionosphere": (0.850, 0.637),
    "letter": (0.642, 0.100), "lymphography": (0.994, 0.927), "mnist": (0.816, 0.314),
    "musk": (1.000, 0.968), "optdigits": (0.725, 0.030), "pendigits": (0.944, 0.342),
    "pima": (0.681, 0.511), "satellite": (0.702, 0.568), "satimage-2": (0.995, 0.875),
    "shuttle": (0.997, 0.955), "vertebral": (0.391, 0.034), "vowels": (0.759, 0.188),
}  # fmt: skip


def quality(path: Path, forest: type, *, split: bool) -> np.ndarray:
    """Mean ROC AUC and precision at N, where N is the number of anomalies."""
    with np.load(path) as table:
        rows, labels = table["X"].astype(float), table["y"]
    results = []
    for seed in SEEDS:
        train, test, truth = rows, rows, labels
        if split:
            train, test, _, truth = train_test_split(rows, labels, test_size=0.4, random_state=seed)
        if truth.any():
            scores = forest(random_state=seed).fit(train).anomaly_score(test)
            strangest = np.argsort(-scores, kind="stable")[: np.count_nonzero(truth)]
            results.append((roc_auc_score(truth, scores), truth[strangest].mean()))
    return np.mean(results, axis=0)


def print_table(headings: list[str], rows: dict[str, list[float]]) -> None:
    print_headings("Table", headings)
    for name, figures in (rows | {"**mean**": np.mean(list(rows.values()), axis=0)}).items():
        print_row(name, *(f"{figure:.3f}" for figure in figures))


def report(folder: Path) -> None:
    def ours(name: str, *, split: bool) -> np.ndarray:
        return np.array([quality(folder / f"{name}.npz", f, split=split) for f in FORESTS.values()])

    rows = {name: [auc, *ours(name, split=False)[:, 0]] for name, auc in PAPER.items()}
    print_table(["AUC: paper", *FORESTS], rows)
    rows = {
        name: [*np.vstack([both, ours(name, split=True)]).T.flat] for name, both in PYOD.items()
    }
    print_table(["AUC: PyOD", *FORESTS, "P@N: PyOD", *FORESTS], rows)
