"""Generated telemetry, and the settings that turn each feature on.

Each service reports ten measures of different shapes, which follow its load. The seed draws each
field's scale and its tie to that load, as well as the events.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import expit, ndtr

BATCHES = 1, 100, 10_000
WARM = 20_000  # events that a detector learns from before it is timed; a flood starts after them

SERVICES = [
    f"{name}{region}"
    for region in ("", "_eu", "_asia")
    for name in "api cart search billing login mail stock media ledger routing".split()  # noqa: SIM905
]
# Each is a function of a standard normal value and a scale.
MEASURES = {
    "latency_ms": lambda z, scale: (40 * scale * np.exp(0.7 * z)).round(2),
    "requests": lambda z, scale: ((np.sqrt(20 * scale) + 0.6 * z) ** 2).astype(int),
    "cpu_percent": lambda z, scale: (100 * expit(0.8 * z - np.log(scale))).round(1),
    "bytes_out": lambda z, scale: (900 * scale * ndtr(-z) ** -0.4).astype(int),
    "temperature_c": lambda z, scale: (45 + 3 * scale * z).round(1),
    "queue_depth": lambda z, scale: np.maximum(0, -3 * scale * np.log(ndtr(-z)) - 2).astype(int),
    "balance_eur": lambda z, scale: (200 * scale * np.sinh(z)).round(2),
    "cache_hit_ratio": lambda z, scale: expit(2 + np.log(scale) - 0.5 * z),
    "wait_s": lambda z, scale: (-scale * np.log(ndtr(-z))).round(4),
    "basket_eur": lambda z, scale: (scale * (25 + 4 * z + 60 * (z > 0.8))).round(2),
}
CHANNELS = np.array(["web", "android", "ios", "partner", "phone", "kiosk", "batch", "internal"])


@dataclass(frozen=True)
class Workload:
    settings: dict[str, Any] = field(default_factory=dict)
    accounts: int = 0  # how many values the extra field `account` has
    step: float = 0  # seconds between the values of the extra field `ts`
    mixed: bool = False  # nested, with a category and a number with gaps for each service
    flood: bool = False

    def table(self, fields: int, count: int, seed: int) -> pa.Table:
        """Columns by dotted path: the `fields` that are scored, then any extra ones."""
        columns = dict(self._columns(fields, count, seed))
        if self.accounts:
            draws = np.random.default_rng([seed, self.accounts]).random(count)
            columns["account"] = 10**7 + (self.accounts * draws**2).astype(int)
        if self.step:
            columns["ts"] = 1_800_000_000_000 + (1000 * self.step * np.arange(count)).astype(int)
        return pa.table(columns)

    def _columns(self, fields: int, count: int, seed: int) -> Iterator[tuple[str, Any]]:
        rng = np.random.default_rng([seed, 1])
        day = np.sin(2 * np.pi * self.step * np.arange(count) / 86_400)
        for place, (service, measure, scale, z) in enumerate(_normals(fields, count, seed)):
            values = MEASURES[measure](z + day if self.step else z, scale)
            if self.flood and place == 0:
                values[WARM:] += 1e6
            if self.mixed and measure == "cpu_percent":
                measure, values = "channel", CHANNELS[(len(CHANNELS) * ndtr(z) ** 3).astype(int)]
            if self.mixed and measure == "requests":
                values = pa.array(values, mask=rng.random(count) < 0.05)
            yield f"{service}{'.' if self.mixed else '_'}{measure}", values


@lru_cache(maxsize=1)
def _normals(fields: int, count: int, seed: int) -> list[tuple[str, str, float, np.ndarray]]:
    """A longer stream starts with the events of a shorter one."""
    columns = []
    for place in range(fields):
        service, measure = divmod(place, len(MEASURES))
        if measure == 0:
            load = np.random.default_rng([seed, 2, service]).standard_normal(count)
        rng = np.random.default_rng([seed, 3, place])
        scale, tie = rng.lognormal(0, 0.5), rng.choice([0, 0.5, 0.8, 0.95])
        z = tie * load + np.sqrt(1 - tie**2) * rng.standard_normal(count)
        columns.append((SERVICES[service], list(MEASURES)[measure], scale, z))
    return columns


def as_array(table: pa.Table) -> np.ndarray:
    return np.stack([column.to_numpy() for column in table.columns], axis=1, dtype=float)


def as_dicts(table: pa.Table) -> list[dict[str, Any]]:
    return nested(table).to_pylist()


def nested(table: pa.Table) -> pa.Table:
    """With a column of structs for each path that has others below it."""
    columns = {}
    for top in dict.fromkeys(path.partition(".")[0] for path in table.column_names):
        below = [path for path in table.column_names if path.startswith(f"{top}.")]
        names = [path.partition(".")[2] for path in below]
        columns[top] = (
            table.select(below).rename_columns(names).to_struct_array() if below else table[top]
        )
    return pa.table(columns)


_TIME = {"input": {"time": "ts"}}
_WINDOWS = [{"count": True, "over": "1m"}, {"sum": "api_latency_ms", "over": "1m"}]

PLAIN = Workload()
WORKLOADS = {
    "default forest": PLAIN,
    "classic forest": Workload({"forest": {"kind": "classic"}}),
    "SCiForest": Workload({"forest": {"kind": "sciforest"}}),
    "categories": Workload(mixed=True),
    "entities": Workload({"entity": "account"}, accounts=10_000),
    "windows": Workload(
        {"entity": "account", "windows": _WINDOWS, **_TIME}, accounts=10_000, step=0.01
    ),
    # 10,000 events are four whole days, so a pool that is sent again keeps its time of day.
    "series": Workload({"series": True, **_TIME}, step=34.56),
    "reasons in a flood": Workload({"alerts": {"new_normal_after": 10**9}}, flood=True),
}
