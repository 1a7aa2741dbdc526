"""What is lost without each mechanism: scenarios, F1 on the real incidents, and NAB.

Each mechanism is switched off from outside, in a process of its own. Scenarios run at one seed.
F1 is the mean over the three smaller sets, and NAB is at the default threshold.
"""

import logging
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from unittest import mock

import numpy as np

from benchmarks.quality import incidents, nab, print_headings, print_row
from benchmarks.quality.scenarios import SCENARIOS, play
from stream_iforest import frame

SETS = "asd", "jumpstarter", "batadal"


def patch(target, value):
    mock.patch(f"stream_iforest.{target}", value).start()


def wrap(target, wrapper):
    """`wrapper` gets the original, and then its arguments."""
    original = resolve_name(f"stream_iforest.{target}")
    patch(target, lambda *given, **named: wrapper(original, *given, **named))


def silence(scorer):
    patch(f"scorers.{scorer}.surprise", lambda _, rows: np.full(rows.shape[1], -3, np.float32))


def without_categories(score, *given, **named):
    tally = score(*given, **named)
    return tally._replace(surprise=np.full_like(tally.surprise, -3), sightings=tally.sightings[:0])


def blank(is_blanked):
    """Leave out the residual columns that have such a context."""

    def apply(original, transforms, *given, **named):
        found = original(transforms, *given, **named)
        which = [bool(each.context) and is_blanked(each.context) for each in transforms.columns]
        found.values[:, which] = found.scored[:, which] = np.nan
        return found

    wrap("transforms.Transforms.apply", apply)


def without_resolutions(of, rows, layout, *given, **named):
    return of(rows, layout._replace(resolutions=layout.resolutions / 1000), *given, **named)


ADMISSION = "learning.admission"
MECHANISMS = {
    "Nothing": lambda: None,
    "The forest": partial(silence, "isolation.Isolation"),
    "Tails and gaps": partial(silence, "tails.Tails"),
    "Relations": partial(silence, "relations.Relations"),
    "Categories": partial(wrap, "scorers.categories.Categories.score", without_categories),
    "Baselines": partial(blank, lambda context: context not in frame.SERIES_CONTEXTS),
    "Baselines that excuse": partial(
        wrap,
        "transforms.baselines.Baselines.add",
        lambda add, *given, **_: add(*given, excuses=False),
    ),
    **{
        f"A series' {context[1:]} residual": partial(blank, context.__eq__)
        for context in frame.SERIES_CONTEXTS
    },
    "Seasons": partial(patch, "transforms.seasons.local", lambda times, _: times * np.nan),
    "Jitter by resolution": partial(wrap, "scorers.training.Training.of", without_resolutions),
    "Jitter by wandering": partial(patch, "scorers.training._WANDER", 0.0),
    "Prior residuals": partial(patch, "scorers.training._FEWEST_RESIDUALS", 0),
    "Calibration": partial(
        patch, "learning.calibration.Calibration.rarity", lambda _, surprise: surprise.astype(float)
    ),
    "Holding far rows": partial(patch, f"{ADMISSION}.NEAR", np.inf),
    "Holding a shifted stream": partial(patch, f"{ADMISSION}._SHIFTED_SHARE", 2),
    "Holding rows that recur": partial(patch, "learning.recurrence._BY_CHANCE", np.inf),
    "Accepting what lasts": partial(
        patch, f"{ADMISSION}.Admission.accept_lasting", lambda *_: None
    ),
    "Learning habits": partial(patch, f"{ADMISSION}.Admission._is_habit", lambda *_: False),
    "Weighting rare rows": partial(patch, f"{ADMISSION}._RARE_WEIGHT", 0),
    "Forgetting detours": partial(patch, "learning.detour.Detour.after", lambda *_: None),
    "Rebuilding on misfit": partial(patch, "learning.schedule._MISFIT", np.inf),
}


def measure(name: str, data: Path) -> tuple[set[str], float, float]:
    """The scenarios that fail, F1 and NAB."""
    logging.disable()
    MECHANISMS[name]()
    failed = {each for each in SCENARIOS if not play(each, seed=0).held}
    folders = (data / "incidents" / each for each in SETS)
    counts = [sum((incidents.judge(*s) for s in incidents.streams(f)), Counter()) for f in folders]
    score = nab.profile(list(nab.scored(data / "nab")), np.array([3.0])).item()
    return failed, float(np.mean([incidents.f1(each) for each in counts])), score


def report(data: Path) -> None:
    print_headings("Without", ["F1", "NAB", "Scenarios that fail", "Such as"])
    with ProcessPoolExecutor(max_tasks_per_child=1) as pool:
        results = pool.map(partial(measure, data=data), MECHANISMS)
        for name, (failed, f1, score) in zip(MECHANISMS, results, strict=True):
            examples = "; ".join(sorted(failed, key=lambda each: (len(each), each))[:2])
            print_row(name, f"{f1:.2f}", f"{score:.1f}", len(failed), examples.replace("_", " "))
