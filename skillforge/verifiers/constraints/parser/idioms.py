"""Rewrites everyday idioms as the plain wording that the rules read: "steer clear of" becomes "avoid"."""

import re

from .grammar import QUOTE, QUOTE_LIST, any_of, gap
from .patterns import Cued, holds_any

_WORD = rf"(?:{QUOTE}|\w{{1,30}}(?=$|[,;]| and\b))"
_NAMED = rf"(?:the (?:exact )?(?:key)?(?:words?|phrases?|terms?|letters?) {gap(4)}|{QUOTE_LIST} )"
_FORMS = any_of(
    """commas, punctuation, bullets?, headings, headers, markdown, emojis?, hashtags, contractions, digits, dashes,
    brackets, exclamation, semicolons"""
)
_TEXT_FOLLOWS = rf"(?= (?:(?:the|any|all) )?(?:(?:key)?(?:word|phrase|term|letter)s?\b|{_FORMS}|{QUOTE}))"
_NOT_DENIED = r"(?<!not )(?<!n't )(?<!never )"
_EDGE_WORD = r"(?:very )?(?:(?P<first>first|opening)|last|final|closing) words?"

# Each has cues, of which a sentence must hold one, then a pattern and its replacement.
_IDIOMS = [
    (Cued(cues, f"(?i){pattern}"), plain)
    for cues, pattern, plain in (
        (" out", rf"{_NOT_DENIED}\b(?:leav|keep)(?:e|ing)? ({_NAMED})out(?: of it)?\b", r"avoid \1"),
        (
            " out|clear of|away from|skip|drop|ditch|omit",
            rf"{_NOT_DENIED}\b(?:(?:leav(?:e|es|ing)|cut) out|(?:steer|stay|keep)(?:s|ing)? (?:clear of|away from)"
            rf"|skip(?:s|ping)?|drop|ditch|omit(?:s|ting)){_TEXT_FOLLOWS}",
            "avoid",
        ),
        ("avoid|exclud", r"\b(?:that|which) (?:avoids?|excludes?)\b", "without"),
        ("free |devoid|with zero", rf"\b(?:free (?:of|from)|devoid of|with zero){_TEXT_FOLLOWS}", "without"),
        (
            "-free",
            r"\b(?:(?:keep|make) it|be) (comma|emoji|digit|contraction|hashtag|bullet)-free\b",
            r"use no \1s",
        ),
        ("limits", r"\b(is|are) off[- ]limits\b", r"\1 forbidden"),
        (
            "work |slip |weave |squeeze |sneak ",
            rf"\b(?:work|slip|weave|squeeze|sneak) ({_NAMED})in(?:to it)?\b ?",
            r"use \1",
        ),
        (
            "work|slip|weav|squeez|sneak|throw",
            rf"\b(?:work|slip|weav|squeez|sneak|throw)(?:e|es|s|ing|ping)? in{_TEXT_FOLLOWS}",
            "include",
        ),
        ("kick|lead", r"\b(?:kick(s|ing)? (?:it |things )?off|lead(s|ing)?(?: off)?)(?= with\b)", r"start\1\2"),
        ("up with|off with", r"\b(?:wrap(?:p(?=ing))?|round)(s|ing)? (?:it |things )?(?:up|off)(?= with\b)", r"end\1"),
        ("last of which", r", the last of which is (?=a question)", ", and end with "),
        ("single-", r"\bsingle-(?=sentence|paragraph|line|word)", "one-"),
        (" or two", r"\b(?:a|one) (sentence|paragraph|line|word) or two\b", r"1 to 2 \1s"),
        (
            "no |none of",
            r"\b(?:no|none of the) (?:single )?(sentence|line|paragraph|bullet|item|section)(?: point)?s?"
            r" (?:should|must|may|can|shall)\b",
            r"each \1 must not",
        ),
        ("runs", r"\bruns (?:to|for)(?= (?:at least|at most|about|exactly|no more than|\d))", "is"),
    )
]
_EDGE_IDIOMS = [
    (Cued("st word|ing word|final word", f"(?i){pattern}"), plain)
    for pattern, plain in (
        (rf"\bwhose {_EDGE_WORD} (?:is|are) (?P<word>{_WORD})", "that {verb}s with the word {word}"),
        (rf"\bmake (?:the|its|your) {_EDGE_WORD} (?:be )?(?P<word>{QUOTE})", "{verb} with the word {word}"),
        (rf"(?<={QUOTE}) and (?:the|its) {_EDGE_WORD} (?P<word>{QUOTE})", " and {verb} with the word {word}"),
        (
            rf",? (?:with|using) (?:the word )?(?P<word>{QUOTE}) as (?:the|its|your) {_EDGE_WORD}$",
            ", {verb}ing with the word {word}",
        ),
    )
]
_CUES = tuple({cue for idiom, _ in _IDIOMS + _EDGE_IDIOMS for cue in idiom.cues})
_DICTATES = re.compile(r"(?i)\b(?:phrase|sentence|question|this|exactly|with|words?|of):")


def plain_wording(sentence: str) -> str:
    """What follows "end with this:" is to be copied, so it stays as written."""
    lowered = sentence.lower()
    if not holds_any(lowered, _CUES):
        return sentence.rstrip()
    dictates = _DICTATES.search(sentence) if ":" in sentence else None
    cut = dictates.end() if dictates else len(sentence)
    text = sentence[:cut]
    for idiom, plain in _IDIOMS:
        if idiom.is_cued(lowered):
            text = idiom.compiled.sub(plain, text)
    for idiom, plain in _EDGE_IDIOMS:
        if idiom.is_cued(lowered) and (match := idiom.compiled.search(text)):
            rewritten = plain.format(verb="start" if match["first"] else "end", word=match["word"])
            text = text[: match.start()] + rewritten + text[match.end() :]
    return text.rstrip() + sentence[cut:]
