"""Reads amounts: "at least three", "50-100", "300+", "no more than a hundred", "twice"."""

import re
from functools import lru_cache
from typing import NamedTuple, TypedDict

from .grammar import any_of

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = (
    {word: value for value, word in enumerate(_SMALL.split())}
    | {word: value * 10 for value, word in enumerate(_TENS.split(), start=2)}
    | {"single": 1, "once": 1, "twice": 2, "thrice": 3}
)
_MULTIPLIERS = {"dozen": 12, "hundred": 100, "thousand": 1000}

_BELOW_TWENTY = any_of(",".join(_SMALL.split()))
_BELOW_HUNDRED = rf"(?:{any_of(','.join(_TENS.split()))}(?:[- ]{_BELOW_TWENTY})?|{_BELOW_TWENTY})"
_MULTIPLIER = any_of(",".join(_MULTIPLIERS))
_SPELLED = (
    rf"(?:\ba|{_BELOW_HUNDRED}|\b\d{{1,2}})[- ]{_MULTIPLIER}(?: {_BELOW_TWENTY} hundred)?"
    rf"(?: (?:and )?{_BELOW_HUNDRED})?|{_BELOW_HUNDRED}"
)
_DIGITS = r"(?<![\w$#])(?<!\d[.,])(?:\d{1,3}(?:,\d{3}){1,2}|\d{1,7})(?![.,]?\d)"
# Spares most words the many alternatives.
_OPENS_NUMBER = r"\b(?=\d|a[- ]|ze|on|t[we]|th[ir]|f[oi]|s[ie]|e[il]|ni)"
NUMBER = rf"(?:{_OPENS_NUMBER}(?:{_SPELLED}|{_DIGITS}|(?:a single|once|twice|thrice)\b))"

_AT_LEAST = any_of(
    """at (?:the (?:very )?)?least, (?:a )?minimum(?: length| total)?(?: of)?, min, no (?:less|fewer|shorter) than,
    (?:more|greater) than or equal to, upwards of, a floor of"""
)
_AT_MOST = any_of(
    """at (?:the (?:very )?)?most, (?:a )?maximum(?: length| total)?(?: of)?, max, no (?:more|longer|greater) than,
    up to, within, (?:less|fewer) than or equal to, (?:an? |the )?(?:upper )?(?<!lower )(?:limit|cap|ceiling) of"""
)
_ABOVE = any_of("(?:more|longer|greater) than, over, above, beyond, past, exceed(?:s|ing)?, in excess of")
_BELOW = any_of("(?:less|fewer|shorter) than, under, below")
_ROUGHLY = any_of("about, around, approximately, approx, roughly, nearly, close to")
_EXACTLY = any_of("exactly, precisely, only, just")
_OR_MORE = (
    r"\+| (?:or|and) (?:more|longer|above|over|greater)\b| (?:at least|(?:at (?:a |the )?)?minimum|min)\b(?! ?\d| of)"
)
_OR_LESS = (
    r" or (?:less|fewer|shorter|under|below)\b"
    r"| (?:at (?:the (?:very )?)?most|(?:at )?max(?:imum)?|tops|limit)\b(?! ?\d| of)"
)

_COMPARISON = (
    rf"(?:(?P<at_least>{_AT_LEAST})|(?P<at_most>{_AT_MOST})|(?P<above>{_ABOVE})|(?P<below>{_BELOW})"
    rf"|(?P<roughly>{_ROUGHLY})|(?P<exactly>{_EXACTLY}))[.:]? "
    rf"(?:(?:an?|the) (?:\w{{1,12}} )?(?:total|sum|count|length|maximum|minimum) of |{_ROUGHLY} )?"
)
_LONGEST_COMPARISON = 60
_PREFIX = re.compile(rf"(?:\b(?=[a-z])(?:{_COMPARISON}|(?:between|from) )|(?P<tilde>~ ?))$")
_AMOUNT = re.compile(rf"(?P<low>{NUMBER})(?:(?P<link> ?[-\u2013] ?| to | or | and )(?P<high>{NUMBER}))?")
SUFFIX = re.compile(
    r"(?=[+,]| [ailmot])"  # lets a search pass quickly over other text
    rf"(?: long| in length| (?:in )?total)?,?(?:(?P<more>{_OR_MORE})|(?P<less>{_OR_LESS}))"
)
_TOLERANCE = 0.2  # how far "about 100" reaches


class Bounds(TypedDict):
    minimum: int | None
    maximum: int | None


class Quantity(NamedTuple):
    minimum: int | None
    maximum: int | None
    start: int
    end: int
    bare: bool = False  # a number with no word of comparison

    def limits(self) -> Bounds | None:
        """None where every count would pass, or none could."""
        usable = bool(self.minimum) if self.maximum is None else (self.minimum or 0) <= self.maximum
        return Bounds(minimum=self.minimum, maximum=self.maximum) if usable else None

    def negated(self) -> "Quantity | None":
        """None for an exact amount or a range: "not more than 5" is a bound, and "not 5" is not."""
        if self.maximum is None and self.minimum:
            return self._replace(minimum=None, maximum=self.minimum - 1)
        if self.minimum is None and self.maximum is not None:
            return self._replace(minimum=self.maximum + 1, maximum=None)
        return None

    def approximate(self) -> "Quantity":
        if self.minimum is None or self.minimum != self.maximum:
            return self
        slack = max(round(self.minimum * _TOLERANCE), 1)
        return self._replace(minimum=max(self.minimum - slack, 1), maximum=self.minimum + slack, bare=False)

    def with_suffix(self, text: str, index: int) -> "Quantity":
        """Takes in an "or more" or "or less" at `index`."""
        suffix = SUFFIX.match(text, index)
        if not suffix or self.minimum is None or self.maximum is None:
            return self if index == self.end else Quantity(self.minimum, self.maximum, self.start, index, self.bare)
        if suffix["more"]:
            return Quantity(self.minimum, None, self.start, suffix.end())
        return Quantity(None, self.maximum, self.start, suffix.end())


def number_value(text: str) -> int:
    if text.isdecimal():
        return int(text)
    thousands = rest = 0
    for word in text.replace(",", "").replace("-", " ").split():
        if word == "thousand":
            thousands, rest = max(rest, 1) * 1000, 0
        elif word in _MULTIPLIERS:
            rest = max(rest, 1) * _MULTIPLIERS[word]
        else:
            rest += int(word) if word.isdecimal() else _VALUES.get(word, 0)
    return thousands + rest


@lru_cache(maxsize=64)
def find_quantities(text: str) -> tuple[Quantity, ...]:
    quantities = []
    position = 0
    while amount := _AMOUNT.search(text, position):
        prefix = _PREFIX.search(text, max(amount.start() - _LONGEST_COMPARISON, 0), amount.start())
        low = high = number_value(amount["low"])
        position = amount.end("low")
        is_range = amount["high"] and (amount["link"] != " and " or (prefix and prefix[0] == "between "))
        if is_range and number_value(amount["high"]) > low:
            high, position = number_value(amount["high"]), amount.end()
        comparison = prefix.lastgroup if prefix else None
        minimum, maximum = {
            "at_least": (low, None),
            "at_most": (None, high),
            "above": (high + 1, None),
            "below": (None, high - 1),
        }.get(comparison or "", (low, high))
        start = prefix.start() if prefix and (comparison or low < high) else amount.start()
        quantity = Quantity(minimum, maximum, start, position, bare=comparison is None and low == high)
        if comparison in ("roughly", "tilde"):
            quantity = quantity.approximate()
        quantities.append(quantity.with_suffix(text, position))
    return tuple(quantities)
