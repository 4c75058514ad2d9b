"""Checks on how a response, or each part of it, opens and closes."""

import re
from itertools import takewhile
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from ..outcome import CheckResult, verdict
from ..text.lines import read_lines
from ..text.sentences import split_sentences
from ..text.words import excerpt, fold, has_content, split_words, splits_word, tidy
from .base import BaseCheck, Phrase, Scoped, listed

NUMBER_SLOT = "{number}"
_DECORATION = "\"'«»「」*_`#>[]{}<() "
_POSTSCRIPT = re.compile(r"(?m)^[*_]{0,2}P\.? ?S\b")
_LONGEST_SIGNATURE = 12  # words: a name, a post and a firm


def _openings(text: str, *, is_part: bool) -> list[str]:
    """A part opens at its marker or after it, and at its heading or under it."""
    lines = [line for line in read_lines(text) if line.body]
    if not lines:
        return [text]
    under_heading = is_part and lines[0].role == "heading" and len(lines) > 1
    return [text, *(line.body for line in lines[: 1 + under_heading])]


def _without_emphasis(text: str) -> str:
    return text.replace("**", "")


class StartsWith(Scoped):
    """The opening words. Case, and markup or quotes around them, are ignored."""

    kind: Literal["starts_with"] = Field(default="starts_with", description="The type of check.")
    options: tuple[Phrase, ...] = Field(
        min_length=1, description="The openings allowed; usually one. {number} stands for any number."
    )

    def _requirement(self) -> str:
        return f"starts with {listed(self.options)}"

    def _inspect_part(self, text: str) -> CheckResult:
        openings = [fold(opening) for opening in _openings(text, is_part=self.part is not None)]
        openings += [_without_emphasis(opening).lstrip(_DECORATION) for opening in openings]
        passed = any(_opens(openings, fold(tidy(option))) for option in self.options)
        return verdict(passed, f"starts with {excerpt(text)}", listed(self.options))


def _opens(texts: list[str], option: str) -> bool:
    pattern = re.compile(r"\d{1,9}(?!\d)".join(map(re.escape, option.split(NUMBER_SLOT))))
    return any(match and not splits_word(match.string, match.end()) for match in map(pattern.match, texts))


class EndsWith(Scoped):
    """The closing words or mark. Case, and markup or quotes around them, are ignored."""

    kind: Literal["ends_with"] = Field(default="ends_with", description="The type of check.")
    options: tuple[Phrase, ...] = Field(min_length=1, description="The endings allowed; usually one.")

    def _requirement(self) -> str:
        return f"ends with {listed(self.options)}"

    def _inspect_part(self, text: str) -> CheckResult:
        folded = fold(text)
        bare = _without_emphasis(folded).rstrip(_DECORATION)
        # "End with the word peace" is met by "... peace."
        endings = (folded, bare, bare.removesuffix("."), bare.rstrip(_DECORATION + ".!?。।"))
        passed = any(
            ending.endswith(option) and not splits_word(ending, len(ending) - len(option))
            for option in (fold(tidy(option)) for option in self.options)
            for ending in endings
        )
        return verdict(passed, f"ends with {excerpt(text, from_end=True)}", listed(self.options))


class Initial(Scoped):
    """The first character is a "capital", a "digit", or one given letter."""

    kind: Literal["initial"] = Field(default="initial", description="The type of check.")
    character: str = Field(
        pattern=r"^(?:capital|digit|\w)$",
        description='"capital" (after any list marker), "digit", or a letter, which matches in either case.',
    )

    def _requirement(self) -> str:
        return f"starts with {self._wanted()}"

    def _wanted(self) -> str:
        return f'the letter "{self.character}"' if len(self.character) == 1 else f"a {self.character}"

    def _inspect_part(self, text: str) -> CheckResult:
        initials = [next(filter(str.isalnum, opening), "") for opening in _openings(text, is_part=True)]
        is_wanted = {"capital": str.isupper, "digit": str.isdigit}.get(self.character)
        passed = any(map(is_wanted, initials)) if is_wanted else fold(self.character) in map(fold, initials)
        return verdict(passed, f"starts with {excerpt(text)}", self._wanted())


class OpeningQuestion(Scoped):
    """The heading or the first sentence is a question. For a closing question, end with "?"."""

    kind: Literal["opening_question"] = Field(default="opening_question", description="The type of check.")

    def _requirement(self) -> str:
        return "starts with a question"

    def _inspect_part(self, text: str) -> CheckResult:
        headings = [line.body for line in read_lines(text)[:1] if line.role == "heading"]
        openings = (fold(opening).rstrip(_DECORATION) for opening in (*headings, *split_sentences(text)[:1]))
        passed = any(opening.endswith(("?", "\uff1f", "؟")) for opening in openings)
        return verdict(passed, f"starts with {excerpt(text)}", "a question")


class SignOff(BaseCheck):
    """A closing phrase or name follows the body. Only a short signature or a postscript comes after it."""

    kind: Literal["sign_off"] = Field(default="sign_off", description="The type of check.")
    text: Phrase = Field(description='The phrase or name, such as "Kind regards".')

    def describe(self) -> str:
        return f'signed off with "{self.text}"'

    def _inspect(self, text: str) -> CheckResult:
        letter = _POSTSCRIPT.split(text, maxsplit=1)[0]
        body, phrase, signature = fold(letter).rpartition(fold(tidy(self.text)))
        is_whole = not splits_word(body + phrase, len(body)) and not splits_word(phrase + signature, len(phrase))
        is_last = len(split_words(signature)) <= min(_LONGEST_SIGNATURE, len(split_words(body)) - 1)
        return verdict(is_whole and is_last, f"ends with {excerpt(letter, from_end=True)}", f'"{self.text}"')


class RepeatsRequest(BaseCheck):
    """The response opens by repeating the request, then goes on to answer it."""

    kind: Literal["repeats_request"] = Field(default="repeats_request", description="The type of check.")
    request: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] = Field(
        description="The text to repeat, word for word."
    )

    def describe(self) -> str:
        return f"the request ({excerpt(self.request)}) repeated, then an answer"

    def _inspect(self, text: str) -> CheckResult:
        request, response = (fold(each).lstrip(_DECORATION) for each in (tidy(self.request), text))
        if not response.startswith(request):
            nearness = sum(takewhile(bool, map(str.__eq__, request, response))) / len(request)
            return verdict(False, f"starts with {excerpt(text)}", self.describe(), nearness)
        answered = has_content(response[len(request) :])
        return verdict(answered, "repeats the request" if answered else "only repeats the request", self.describe())


class Postscript(BaseCheck):
    """A postscript follows the body."""

    kind: Literal["postscript"] = Field(default="postscript", description="The type of check.")
    marker: Phrase = Field(default="P.S.", description='What opens it, such as "P.S." or "P.P.S".')

    def describe(self) -> str:
        return f'a postscript starting with "{self.marker}"'

    def _inspect(self, text: str) -> CheckResult:
        letters = r"\. ?".join(re.escape(piece.strip()) for piece in fold(self.marker).rstrip(".").split("."))
        # Neither "P.P.S." nor "P. P. S." holds a "P.S.".
        marker = re.compile(rf"(?<!\w)(?<!\bp\.)(?<!\bp\. ){letters}(?!\w)")
        folded = fold(text)
        first = marker.search(folded)
        passed = first is not None and has_content(folded[: first.start()]) and has_content(folded[first.end() :])
        return verdict(passed, "has a postscript" if passed else "has no such postscript", self.describe())
