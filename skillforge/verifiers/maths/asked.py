"""What kind of amount a problem asks for, which tells a sentence's answer from the other amounts in it."""

import re
from functools import lru_cache
from typing import NamedTuple

from skillforge.verifiers.maths.units import CURRENCIES, Unit, unit_named

_QUESTION = re.compile(r"\b(?:how (?:many|much|long|old|far|tall|high)|what|calculate|find)\b[^.?!\n]{0,200}+", re.I)
_COUNTED = re.compile(r"how many ((?:[a-z]++ ){0,2}?(?:[a-z]++(?<=s)|people|children|men|women|feet))\b")
_MONEY = re.compile(r"how much\b|.*\b(?:cost|price|profit|income|earnings|salary|bill|money)\b")
_HAS_MONEY = re.compile(r"[$€£¥₹] ?\d|\b(?:dollar|cent|euro|rupee)s\b")
_LEFT_OVER = {"left", "remaining"}
_TIME = {"time", "calendar"}
# In order: "how much time" and "what percent of the cost" ask for no money.
_MEASURED = (
    (r"what (?:is the )?percent", {"percent"}),
    (r"how old|how much (?:more )?time", _TIME),
    (r"how long|how much longer", {*_TIME, "length"}),
    (r"how (?:far|tall|high)", {"length"}),
    (r"how much\b.*\bweigh", {"mass"}),
)


class _Asked(NamedTuple):
    bases: frozenset[str]
    counted: str
    question: frozenset[str]
    plurals: frozenset[str]


def is_asked_for(unit: Unit | None, following: str, problem: str) -> bool | None:
    """Of an amount with this unit, or else these words after it. None where either side does not say its kind."""
    asked, words = _asked(problem), set(following.lower().split())
    if unit:
        return unit.base in asked.bases if asked.bases or asked.counted else None
    things = words & (asked.plurals | _LEFT_OVER if asked.bases else asked.plurals)
    if asked.counted in words:
        return True
    # In "how many pupils are girls", a number of girls is an answer too.
    is_other = things and (asked.bases or (asked.counted and things.isdisjoint(asked.question)))
    return False if is_other else None


def asks_for_a_measure(problem: str) -> bool:
    return bool(_asked(problem).bases)


@lru_cache(maxsize=256)
def _asked(problem: str) -> _Asked:
    text = problem.lower()
    question = "".join(_QUESTION.findall(text)[-1:])
    plurals = frozenset(re.findall(r"\b(?!(?:was|has|his|its|does|times)\b)[a-z]{2,}(?<![sui])s\b", text))
    bases, counted = next((found for wording, found in _MEASURED if re.match(wording, question)), set()), ""
    if count := _COUNTED.match(question):
        noun = count[1].rpartition(" ")[2]
        if not (unit := unit_named(noun)):
            counted = noun if noun in plurals or not noun.endswith("s") else ""
        else:
            bases = _TIME if unit.base in _TIME else {unit.base}
    elif not (bases or question.startswith("how many")) and _MONEY.match(question) and _HAS_MONEY.search(text):
        bases = CURRENCIES
    return _Asked(frozenset(bases), counted, frozenset(question.split()), plurals)
