"""Costly patterns, which are tried only on text that could match."""

import re
from collections.abc import Iterable


def holds_any(text: str, cues: Iterable[str]) -> bool:
    for cue in cues:  # noqa: SIM110 - `any` takes three times as long
        if cue in text:
            return True
    return False


class Cued:
    """Tried only on text that holds one of the `|`-separated cues, as every match must."""

    def __init__(self, cues: str, source: str) -> None:
        self.cues, self.compiled = tuple(cues.split("|")), re.compile(source)

    def is_cued(self, text: str) -> bool:
        return holds_any(text, self.cues)

    def search(self, text: str) -> re.Match[str] | None:
        return self.compiled.search(text) if self.is_cued(text) else None

    def match(self, text: str) -> re.Match[str] | None:
        return self.compiled.match(text) if self.is_cued(text) else None

    def finditer(self, text: str) -> Iterable[re.Match[str]]:
        return self.compiled.finditer(text) if self.is_cued(text) else ()

    def findall(self, text: str) -> list[str]:
        return self.compiled.findall(text) if self.is_cued(text) else []

    def remove(self, text: str) -> str:
        return self.compiled.sub("", text) if self.is_cued(text) else text


class CuedAtEnd(Cued):
    """The text has to end with a cue."""

    def is_cued(self, text: str) -> bool:
        return text.endswith(self.cues)
