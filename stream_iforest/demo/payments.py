"""Made-up card payments, with faults planted at known places."""

import asyncio
import itertools
import math
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec
from confluent_kafka import Producer

TOPIC = "payments"
RATE = 200  # payments a second
HISTORY = 12_000

Payment = dict[str, Any]

_TRADES = {"cafe": 5, "taxi": 18, "grocer": 45, "fuel": 60, "hotel": 240, "airline": 420}
_MERCHANTS = [(f"{trade}-{n}", usual) for trade, usual in _TRADES.items() for n in range(1, 5)]
_STRANGE_CURRENCIES = ["XAU", "XAG", "XPT", "XPD", "XDR", "XTS"]
_ERRORS = 0.01  # the usual share of payments that fail
_DOWN = "taxi-2"
_RECURS = 1500  # seconds; a lasting fault's problem has closed by then


def healthy(rng: random.Random) -> Payment:
    return {
        **_sale(rng.choice(_MERCHANTS), rng),
        "status": _status(rng, _ERRORS),
        "currency": rng.choices(["EUR", "USD", "GBP"], [6, 3, 1])[0],
        "method": rng.choices(["card", "wallet"], [3, 1])[0],
        "gateway": {"latency_ms": round(rng.lognormvariate(math.log(120), 0.2))},
    }


def _sale(merchant: tuple[str, int], rng: random.Random) -> Payment:
    name, usual = merchant
    return {"merchant": name, **_priced(usual * rng.lognormvariate(0, 0.3), rng)}


def _status(rng: random.Random, errors: float) -> str:
    return "error" if rng.random() < errors else "paid"


def _priced(amount: float, rng: random.Random) -> Payment:
    return {"amount": round(amount, 2), "fee": round(amount * rng.gauss(0.03, 0.001), 2)}


# What each fault is, for how many payments it lasts, and what it changes in them.
_FAULTS: list[tuple[str, int, Callable[[random.Random], Payment]]] = [
    ("a huge payment", 1, lambda rng: {"merchant": "grocer-3", **_priced(64_000, rng)}),
    ("an unknown currency", 1, lambda rng: {"currency": rng.choice(_STRANGE_CURRENCIES)}),
    ("a hotel's bill at a cafe", 1, lambda rng: {"merchant": "cafe-1", **_priced(240, rng)}),
    ("a doubled fee", 1, lambda rng: {"merchant": "fuel-2", "amount": 48.0, "fee": 2.88}),
    ("a lost payment method", 1, lambda rng: {"method": None}),
    ("a slow gateway", RATE, lambda rng: {"gateway": {"latency_ms": rng.randint(900, 1400)}}),
]


@dataclass
class PlantedFault:
    name: str
    payments: range  # by their numbers
    change: Callable[[random.Random], Payment]
    # For a fault that is in no single payment: the field and the group of its finding.
    finding: tuple[str, dict[str, str]] | None = None


def faults() -> Iterator[PlantedFault]:
    """Each kind soon, and then slowly enough that an incident closes before its fault recurs."""
    start = HISTORY
    for number, (name, length, change) in enumerate(itertools.cycle(_FAULTS)):
        start += RATE * (2 if number < len(_FAULTS) else 15)
        yield PlantedFault(name, range(start - RATE, start - RATE + length), change)


def lasting_faults(
    name: str, first: range, change: Callable[[random.Random], Payment], finding: Any
) -> Iterator[PlantedFault]:
    """In the seconds `first`, and then for long enough that buckets of a minute show it too."""
    for number, start in enumerate(itertools.count(HISTORY + first.start * RATE, _RECURS * RATE)):
        length = RATE * (180 if number else len(first))
        yield PlantedFault(name, range(start, start + length), change, finding)


def _more_errors(rng: random.Random) -> Payment:
    return {"status": _status(rng, 8 * _ERRORS)}


def _from_a_working_merchant(rng: random.Random) -> Payment:
    return _sale(rng.choice([each for each in _MERCHANTS if each[0] != _DOWN]), rng)


class Payments:
    """Sends the stream, keyed by merchant. Its times have no gap, which would be silence."""

    def __init__(self, producer: Producer) -> None:
        self.sent, self.latest = 0, b""
        self.planted: list[PlantedFault] = []
        self._producer, self._rng, self._start = producer, random.Random(0), math.nan
        silent = "count", {"merchant": _DOWN}
        self._schedules = [
            lasting_faults("a rise in errors", range(10), _more_errors, ("status", {})),
            lasting_faults(f"an outage of {_DOWN}", range(4, 64), _from_a_working_merchant, silent),
            faults(),
        ]
        self._faults = [next(schedule) for schedule in self._schedules]

    def time_of(self, number: int) -> float:
        return self._start + number / RATE

    def send_history(self) -> None:
        self._start = time.time() // 2 * 2 - HISTORY / RATE  # each run has the same buckets
        while self.sent < HISTORY:
            self._send()
        self._producer.flush()

    async def send_live(self, seconds: float = math.inf) -> None:
        while self.sent < HISTORY + seconds * RATE:
            if self.time_of(self.sent) > time.time():
                await asyncio.sleep(0.05)
            self._send()

    def _send(self) -> None:
        stamp = datetime.fromtimestamp(self.time_of(self.sent), UTC)
        payment = healthy(self._rng) | {"id": f"pay-{self.sent}", "time": stamp}
        for place, fault in enumerate(self._faults):
            if self.sent in fault.payments:
                payment |= fault.change(self._rng)
                if self.sent == fault.payments[0]:
                    self.planted.append(fault)
                if self.sent == fault.payments[-1]:
                    self._faults[place] = next(self._schedules[place])
        self.latest = msgspec.json.encode(payment)
        self._producer.produce(TOPIC, self.latest, str(payment["merchant"]))
        self._producer.poll(0)
        self.sent += 1


def number_of(payment: Payment) -> int:
    return int(payment["id"].removeprefix("pay-"))
