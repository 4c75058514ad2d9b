"""Words that narrow an instruction: a place, an order, an exception or a condition.

A check that ignored them would be another instruction's, so where no rule reads them there is no check.
"""

import re

from .grammar import MODAL, QUOTE, WHOLE, WORK, any_of, gap

_SPELLED = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth
    fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
_POSITIONS = {word: index for index, word in enumerate(_SPELLED.split(), start=1)}
_FROM_START = rf"(?:{'|'.join(_POSITIONS)}|[1-9]\d{{0,2}}[- ]?(?:st|nd|rd|th))"
_POSITIONS |= {"opening": 1, "next": 2, "penultimate": -2}
# Spares most words the many alternatives.
_OPENS_ORDINAL = r"(?=\d|f[io]|s[ei]|t(?:hi|[ew])|e[il]|n[ei]|la|pe|op|c[lo])"
ORDINAL = (
    rf"(?<![\w-]){_OPENS_ORDINAL}(?:(?:{_FROM_START}|next)[- ](?:(?:to|from)[- ](?:the )?)?last"
    rf"|{_FROM_START}|last|final|penultimate|(?<=the )(?:opening|closing|concluding))\b"
)

PIECE = any_of(
    """title, headline, heading, header, subject line, introduction, intro, conclusion, ending, opening, chorus,
    refrain, greeting, postscript, middle, body"""
)
_PART = any_of(
    """sentences?, lines?, paragraphs?, sections?, words?, stanzas?, verses?, bullets?, items?, points?, steps?, rows?,
    columns?, parts?, half, third, quarter, position, characters, ones?"""
)
_SELECTIVE = any_of(
    "same, middle, odd, even, alternate, alternating, next, previous, remaining, longest, shortest, every, each"
)
_SELECTS = rf"(?:{ORDINAL}|\b\w{{1,12}}-\w{{0,5}}(?:st|nd|rd|th)|{_SELECTIVE})"
# "The end of the world" is a topic.
_OF_TOPIC = rf" of (?!(?:your|it|each|every)\b|(?:the|a) {gap(1)}(?:{WORK}|{_PART}))"
_EDGE = rf"(?:very )?(?:beginning|start|end|top|bottom|{PIECE})\b(?!{_OF_TOPIC})"
_PLACE = (
    rf"(?:(?:the |its |your |one of the )?{_SELECTS}[ -]{gap(3)}{_PART}|(?:the|its|your) {_EDGE}"
    r"|(?:sentence|line|paragraph|word|stanza|position)s? (?:number |#)?\d)"
)
_PREPOSITION = any_of("in, at, on, into, within, inside, outside, as, near, towards?, for, from, of, across, among, by")
_ORDER = any_of("before, after, next to, adjacent to, (?:followed|preceded) by, between")
_EXCEPTION = (
    any_of("except, excepting, apart from, aside from, other than, unless, only (?:if|when|where), on average")
    + r"|\b(?:excluding|not counting|not including)\b(?! (?:the )?(?:(?:key)?word|phrase|letter|\d))"
)
_IF = r"\bif\b(?! (?:possible|you can)\b)"
_STILL_THE_INSTRUCTION = (
    r"(?: (?:long|only|letters|format|at all|anywhere|somewhere|in total|once|right|just|immediately|directly"
    rf"|(?:in|of|throughout) (?:your|the) (?:{WHOLE} )?{WORK})\b){{0,4}}(?:,? but|,)? \(?(?:only )??"
)
_EXCEPTED = re.compile(rf"{_STILL_THE_INSTRUCTION}(?:{_EXCEPTION}|(?P<condition>{_IF}))")
_PLACED = re.compile(
    rf"{_STILL_THE_INSTRUCTION}(?:{_PREPOSITION} {_PLACE}"
    rf"|{_ORDER} (?!an? ){gap(3)}(?:{QUOTE}|{_PART})|in (?:that|this) order)"
)
_ASKS_WHETHER = re.compile(any_of("tell, say, state, explain, decide, determine, check, know"))
_FRONTED = re.compile(
    r"(?:^|(?=[;,]|and |but |that |sure |ensure ))(?:"  # spares most places the three alternatives
    rf"(?:^|[;,] |\b(?:and|but) )(?:{_IF}|{_EXCEPTION})[^,;]{{1,100}}, [^,;]*$"
    rf"|^(?P<place>{_PREPOSITION} {_PLACE})[^,;]{{0,40}}, [^,;]*$"
    rf"|(?:^|[;,] |\b(?:and|but|that|sure|ensure) ){_PLACE} (?:(?:of|in) {gap(3)})?"
    rf"(?:{MODAL}|includes?|contains?|has|uses?|mentions?) (?:(?!and )[^\s,;:]{{1,30}} ){{0,5}}$)"
)
_EDGE_VERB = re.compile(r"(?:start|begin|open|end|finish|clos|conclud|sign)")


def position_of(ordinal: str) -> int:
    """From 1 for the first, or back from -1 for the last."""
    first = re.split(r"[- ]|(?<=\d)(?=\D)", ordinal)[0]
    position = int(first) if first.isdigit() else _POSITIONS.get(first, -1)
    return -abs(position) if ordinal.endswith("last") else position


def is_excepted(before: str, after: str) -> bool:
    """Whether an exception or a condition opens `after`. In "say in one word if it is true" none does."""
    found = _EXCEPTED.match(after)
    return found is not None and not (found["condition"] and _ASKS_WHETHER.search(before))


def is_qualified(before: str, after: str) -> bool:
    return bool(after) and (is_excepted(before, after) or _PLACED.match(after) is not None)


def follows_qualifier(before: str, instruction: str) -> bool:
    """As in "in the chorus, use" and "the second half must have"."""
    found = _FRONTED.search(before) if before else None
    return found is not None and not (found["place"] and _EDGE_VERB.match(instruction))
