"""The things that can be counted, and the parts that a check can be applied to."""

import re
from collections.abc import Callable, Sequence
from typing import Literal

from . import marks
from .blocks import (
    count_headings,
    find_tables,
    split_code_blocks,
    split_items,
    split_lines,
    split_paragraphs,
    split_sections,
)
from .lines import read_lines, without_code, without_markers
from .sentences import split_sentences
from .words import has_content, split_words

Part = Literal["sentence", "line", "paragraph", "item", "section", "code_block", "word"]
Unit = Literal[
    "character",
    "word",
    "capital_word",
    "sentence",
    "line",
    "paragraph",
    "item",
    "bullet",
    "sub_bullet",
    "numbered_item",
    "section",
    "heading",
    "highlight",
    "bold_span",
    "placeholder",
    "code_block",
    "code_line",
    "table",
    "table_column",
    "table_row",
    "dialogue_turn",
    "digit",
    "bracket",
    "dash",
    "punctuation_mark",
    "contraction",
    "emoji",
    "hashtag",
    "markdown_mark",
]

_BOLD = re.compile(r"\*\*[^*\n]+\*\*|(?<!\w)__[^_\n]+__(?!\w)")
_ITALIC = r"(?<![\dA-Za-z])\*(?!\s)[^*\n]+(?<!\s)\*|(?<!\w)_(?!\s)[^_\n]+_(?!\w)"
_HIGHLIGHT = re.compile(rf"{_BOLD.pattern}|{_ITALIC}")
_PLACEHOLDER = re.compile(r"\[[^\[\]\n]+\](?!\()")  # not a link
# Thai, Lao, Burmese and Khmer put no space between words, so their number is estimated.
_UNSEGMENTED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{1,5}")
_NUMBERED_HEADING = re.compile(r"\**(?:\d{1,3}[.):]|(?i:step) \d{1,3}\b)")

SPLITTERS: dict[Part, Callable[[str], Sequence[str]]] = {
    "sentence": split_sentences,
    "line": split_lines,
    "paragraph": split_paragraphs,
    "item": split_items,
    "section": split_sections,
    "code_block": split_code_blocks,
    "word": lambda text: split_words(without_markers(text)),
}


def _spans(pattern: re.Pattern[str], text: str) -> int:
    return sum(map(has_content, pattern.findall(text)))


def _words(text: str) -> int:
    """The marker of a list item counts, as it does in `wc -w`. No other free-standing mark does."""
    markers = sum(line.role in ("bullet", "numbered") and has_content(line.body) for line in read_lines(text))
    shown = without_markers(text)
    return len(split_words(shown if shown.isascii() else _UNSEGMENTED.sub(" w ", shown))) + markers


def _sub_bullets(text: str) -> int:
    depths = [line.depth for line in read_lines(text) if line.role in ("bullet", "numbered") and has_content(line.body)]
    outermost = min(depths, default=0)
    return sum(depth > outermost + 1 for depth in depths)


def _numbered_items(text: str) -> int:
    """Steps are often written as numbered headings."""
    headings = (line.body for line in read_lines(text) if line.role == "heading")
    return len(split_items(text, ("numbered",))) or sum(bool(_NUMBERED_HEADING.match(body)) for body in headings)


def _code_lines(text: str) -> int:
    """Unfenced code counts too, or leaving out the fence would beat any limit."""
    code = "\n".join(split_code_blocks(text)) or text
    return sum(bool(line.strip()) for line in code.split("\n"))


COUNTERS: dict[Unit, Callable[[str], int]] = {
    "character": len,
    "word": _words,
    "capital_word": lambda text: sum(len(word) > 1 and word.isupper() for word in split_words(text)),
    "sentence": lambda text: len(split_sentences(text)),
    "line": lambda text: len(split_lines(text)),
    "paragraph": lambda text: len(split_paragraphs(text)),
    "item": lambda text: len(split_items(text)),
    "bullet": lambda text: len(split_items(text, ("bullet",))),
    "sub_bullet": _sub_bullets,
    "numbered_item": _numbered_items,
    "section": lambda text: len(split_sections(text)),
    "heading": count_headings,
    "highlight": lambda text: _spans(_HIGHLIGHT, without_markers(without_code(text))),
    "bold_span": lambda text: _spans(_BOLD, without_code(text)),
    "placeholder": lambda text: _spans(_PLACEHOLDER, text),
    "code_block": lambda text: len(split_code_blocks(text)),
    "code_line": _code_lines,
    "table": lambda text: len(find_tables(text)),
    "table_column": lambda text: max((table.columns for table in find_tables(text)), default=0),
    "table_row": lambda text: max((table.rows for table in find_tables(text)), default=0),
    "dialogue_turn": marks.count_turns,
    "digit": lambda text: len(marks.DIGIT.findall(text)),
    "bracket": lambda text: len(marks.BRACKET.findall(text)),
    "dash": marks.count_dashes,
    "punctuation_mark": lambda text: len(marks.PUNCTUATION.findall(text)),
    "contraction": lambda text: len(marks.CONTRACTION.findall(text)),
    "emoji": lambda text: len(marks.EMOJI.findall(text)),
    "hashtag": lambda text: len(marks.HASHTAG.findall(text)),
    "markdown_mark": lambda text: marks.count_markdown(text) + _spans(_HIGHLIGHT, without_markers(text)),
}


_NAMES = {
    "item": "list item",
    "sub_bullet": "sub-bullet",
    "capital_word": "all-caps word",
    "markdown_mark": "Markdown mark",
}


def unit_name(unit: Unit) -> str:
    return _NAMES.get(unit) or unit.replace("_", " ")
