"""Numbers for a page's sections, tables and figures, given as it is written."""

from collections import Counter
from string import ascii_uppercase


class Numbering:
    def __init__(self) -> None:
        self.contents: list[tuple[str, str]] = []  # each section's mark and heading
        self._counts: Counter[str] = Counter()

    def next(self, kind: str) -> int:
        self._counts[kind] += 1
        return self._counts[kind]

    def section(self, heading: str, appendix: bool) -> str:
        mark = ascii_uppercase[self.next("appendix") - 1] if appendix else str(self.next("section"))
        self.contents.append((mark, heading))
        return mark
