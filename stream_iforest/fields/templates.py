"""Groups log messages into templates, after Drain (He et al., 2017).

A line joins the oldest template that has as many words and shares over half of them. A young
template masks the words that differ, unless three in a row do. A settled one takes only lines that
differ where it has a mask, so "closed by peer" does not swallow a first "reset by peer".

Templates change only in `settle`. Between two calls a line always gets the same one.
"""

from collections import defaultdict
from functools import cached_property

import numpy as np
from msgspec import Struct, field

from stream_iforest.decode.scalars.shapes import WILDCARD, spelled, words
from stream_iforest.keys import grown
from stream_iforest.masking import masked
from stream_iforest.records import Ints

MOST_TEMPLATES, _KEPT_TEMPLATES = 2048, 1536  # the second after an eviction
NO_TEMPLATE = -1
_SETTLED = 32  # lines


class Template(Struct):
    number: int  # never given out again
    words: list[str]  # of its first line
    masks: int = 0  # a bit for each word that varies
    noticed: int = 0  # the same, with those since the last `settle`
    is_young: bool = True

    @property
    def text(self) -> str:
        return spelled([WILDCARD if self.masks >> n & 1 else w for n, w in enumerate(self.words)])


class Templates(Struct, dict=True):
    templates: list[Template] = field(default_factory=list)  # the oldest first
    lines: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # of each
    last_used: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # a count of `rounds`
    numbered: int = 0
    rounds: int = 0

    def find(self, line: list[str]) -> int:
        """The place of the template of some `safe_words`, or NO_TEMPLATE."""
        return self._match(line)[0]

    def add(self, line: list[str]) -> int:
        """As `find`, but the line is learned, and starts a template if there is room."""
        place, differences = self._match(line)
        if place != NO_TEMPLATE:
            self.templates[place].noticed |= differences
        elif len(self.templates) < MOST_TEMPLATES:
            place = len(self.templates)
            self._by_length[len(line)].append(place)
            self.templates.append(Template(self.numbered, line))
            self.numbered += 1
            self.lines, self.last_used = (grown(a, place + 1) for a in (self.lines, self.last_used))
        return place

    def count(self, places: Ints) -> None:
        """Count a line for each of `places`."""
        lines = np.bincount(places - NO_TEMPLATE, minlength=1 + len(self.lines))[1:]
        self.lines += lines
        self.last_used[lines > 0] = self.rounds

    def settle(self) -> bool:
        """Apply what was learned, and make room. Tells whether any template has changed."""
        self.rounds += 1
        changed = False
        for place in np.flatnonzero(self.last_used == self.rounds - 1).tolist():
            template = self.templates[place]
            if template.is_young:
                template.is_young = self.lines.item(place) < _SETTLED
                changed |= template.masks != template.noticed or not template.is_young
                template.masks = template.noticed
        if len(self.templates) == MOST_TEMPLATES:
            # One-off lines go first, so that a flood of them does not push out the regulars.
            ranked = np.lexsort((self.last_used, self.lines > 1))
            kept = np.sort(ranked[-_KEPT_TEMPLATES:])
            self.templates = [self.templates[place] for place in kept.tolist()]
            self.lines, self.last_used, changed = self.lines[kept], self.last_used[kept], True
            self.__dict__.clear()  # the cached `_by_length`
        return changed

    def _match(self, line: list[str]) -> tuple[int, int]:
        """A template's place, and a bit for each word that differs from its first line."""
        constants = len(line) - line.count(WILDCARD)
        for place in self._by_length.get(len(line), ()):
            template = self.templates[place]
            if 2 * sum(map(str.__eq__, line, template.words)) < len(line):
                continue
            pairs = list(enumerate(zip(line, template.words, strict=True)))
            differences = sum(1 << n for n, (own, first) in pairs if own != first)
            shared = sum(own == first != WILDCARD for _, (own, first) in pairs)
            new = differences & ~template.masks
            varying = sum(1 << n for n, (_, first) in pairs if first == WILDCARD)
            three_in_a_row = new & (new >> 1) & (new >> 2)
            allowed = not three_in_a_row and (template.is_young or not new & ~varying)
            if not differences or (allowed and 2 * shared > constants):
                return place, differences
        return NO_TEMPLATE, 0

    @cached_property
    def _by_length(self) -> dict[int, list[int]]:
        places = defaultdict(list)
        for place, template in enumerate(self.templates):
            places[len(template.words)].append(place)
        return places


def safe_words(text: str) -> list[str]:
    """A line's words without its credentials. They follow from its shape alone."""
    line = words(text)
    safe = masked(whole := spelled(line))
    return line if safe == whole else words(safe)


def repeat_in_shape(texts: list[str]) -> bool:
    """Whether texts are sentences of which few are the only one of their kind."""
    lines, templates = list(map(safe_words, texts)), Templates()
    if np.median([len(line) - line.count(WILDCARD) for line in lines]) < 2:
        return False
    sizes = np.bincount([1 + templates.add(line) for line in lines])
    return bool((sizes == 1).sum() < 0.1 * len(lines) and len(sizes) < len(lines) / 4)
