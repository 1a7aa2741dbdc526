"""How well anomalies are found. Each module's `report` prints its own Markdown tables."""

from collections.abc import Iterable


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_headings(first: str, others: Iterable[object]) -> None:
    headings = [first, *others]
    print()
    print_row(*headings)
    print_row("---", *["---:"] * (len(headings) - 1))
