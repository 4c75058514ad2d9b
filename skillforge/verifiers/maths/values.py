"""Reading a statement of an answer: its formulas, each whole, apart from the words around them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache
from typing import Literal, NamedTuple
from unicodedata import normalize

from skillforge.verifiers.maths.asked import is_asked_for
from skillforge.verifiers.maths.numbers import NUMBER, SCALES, in_digits, numbers_in, value_of
from skillforge.verifiers.maths.problems import MathProblem, read_problem
from skillforge.verifiers.maths.units import Unit, unit_at, unit_named

LONGEST_ANSWER = 500
# An invisible mark before each word of a `\text{}`, whose letters are no variables.
_TEXT = "\u2063"
_SIGNS = {"$": "dollars", "€": "euros", "£": "GBP", "¥": "yen", "₹": "rupees"}
_TIDY = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\(?:boxed|fbox) ?\{([^{}]*+)\}", r"\1"),
        (r" ?\{, ?\}|,\\! *+|(?<=\d)\\,(?=\d{3}(?!\d))", ","),
        (r"(?<=\d)(?:\^\{?\\text\{(?:st|nd|rd|th)\}\}?|(?:st|nd|rd|th)\b)|(?<![\w)])\*\*|\*\*(?![\w(-])", ""),
        (r"`|\\?\"|^\s*+(?:\\approx|≈)", ""),
        (r"\\d?frac\{\\(?:text|mathrm)\{([^{}]++)\}\}\{\\(?:text|mathrm)\{([^{}]++)\}(\^\d)?\}", r"\\text{\1/\2}\3"),
        (r"\\(?:math|text)(?:bf|it) ?\{([^{}]*+)\}|\\mathrm\{([ei])\}", r"\1\2"),
        (r"[¼-¾⅐-⅞]", lambda sign: r"\frac{{{}}}{{{}}}".format(*normalize("NFKC", sign[0]).split("\u2044"))),
        (r"[⁰¹²³⁴-⁻]{2,}", lambda power: f"^{{{normalize('NFKC', power[0])}}}"),
        (r"[⁰¹²³⁴-⁹]", lambda power: f"^{normalize('NFKC', power[0])}"),
        (
            # A `$` that a later one closes opens a formula.
            rf"\\?([€£¥₹]|(?<=\\)\$|(?<!\$)\$(?!.*\$(?!\d))) ?((?>{NUMBER})(?: (?i:{'|'.join(SCALES)}))?+)"
            r"(?![\w^%]| ?[-+*/=\\\d\u00d7]| x )",
            lambda money: f"{money[2]} {_TEXT}{_SIGNS[money[1]]} ",
        ),
        (r"(?<=-)\$", ""),
        (rf"€ ?({NUMBER})|€", rf"\1 {_TEXT}euros "),
        (r"(?<!\\)\\(?:[()\[\],;:! ]|q?quad|(?:left|right|displaystyle)\b)|\\?[$£¥₹]|[~&](?==)|~|\s", " "),
        (r"(?:\^ ?\{?\\circ\}?|°|degrees) *+(?:\\\w++\{ *+)?(?:(C)|F)(?:elsius|ahrenheit)?\b\}?", r" °\1 "),
        (r"°C ", "celsius "),
        (r" ° (?= |$)|(?<= )° ", "fahrenheit "),
        (r"(?:\^ ?\{?\\circ\}?|°)(?= *+(?:$|\.|\\text|[a-z]{2}))", " degrees"),
        (r"\\%|\bper cent\b", "%"),
        (r"\b([apAP])\. ?([mM])\b\.?", r"\1\2"),
        (r"\bmph\b", "mi/h"),
        (r"\bk(?:ph|mph)\b", "km/h"),
        (r"[\u2212\u2013]|\b(?:[Nn]egative|(?<!\d )minus) ", "-"),
        (r"(?<=\d) ++\\Omega *+$", " Ω"),
        (r"(?<![\d.])(?<!\d )\d{1,3}(?: \d{3})++(?![\d/])", lambda number: number[0].replace(" ", "")),
        (r"(?<=\d) and a half\b", " 1/2"),
        (r"(?<=\d)(?<![_^]\d) ++(?=\d++(?!/))", ", "),
        (r" {2,}", " "),
    )
]
_IN_TEXT = re.compile(r"(?<!_\{)(?<!_)\\(?:text(?:rm|normal)?|mathrm|mbox) ?\{([^{}]*+)\}")
_IN_TEXT_AFTER_VALUE = re.compile(
    r"(?<=[\d})])(?:\\[,;! ]|[~ ])*+\\(?:text(?:rm|normal)?|mathrm|mbox) ?\{[ ~]*+([a-z]{1,3}|[XYZ]) *+\}"
)
_LETTERS = re.compile(
    rf"\\(?:begin|end)\{{\w++\}}(?:\{{\w++\}})?|\\[a-zA-Z]++|_\{{[^{{}}]*+|%|{_TEXT}?[^\W\d_π]++(?:['\u2019&][a-zA-Z]++)?"
)
_FUNCTION = re.compile(r"(?:a(?:rc)?)?(?:sin|cos|tan|cot|sec|csc)h?[a-z]?|log|ln|exp|sqrt|pi|inf(?:inity)?|mod|abs")
_SHORT_WORDS = "a A I am an as at be by do go he if in is it me my no of on or so to up us we"
_ASIDES = "about and approximately are approx each equal equals exactly left more the total altogether overall all "
_ASIDES += f"remaining square cubic unit units answer per only just therefore thus indeed {_SHORT_WORDS}"
_DOUBT = re.compile(
    r"\b(?:either|maybe|perhaps|possibly|alternatively|or)\b|\d (?:is|was)(?: not|n't| wrong| incorrect)"
    r"|\d[ -](?:squared|cubed|factorial|doubled|tripled|halved|half|halves|thirds|fourths|fifths|tenths)\b",
    re.IGNORECASE,
)
_DENIAL = re.compile(r"(?:\b(?:can)?not|n't|(?:^|\bis )(?:more|less|fewer|greater) than) (?:[a-z]{1,20} ){0,2}$", re.I)
# Words that make the value after them another value, or only a bound on it.
_OPERATION = re.compile(
    r"(?:\b(?:half|twice|thrice|double|triple|quadruple|times|plus|minus|root|sqrt|(?:divided|multiplied) by|than)"
    r"|\b(?:half|(?:third|quarter|(?:four|fif|six|seven|eigh|nin|ten)th)s?|root"
    r"|square|cube|double|reciprocal|inverse|opposite|factorial|multiple|logarithm|(?:co)?sine|tangent) of"
    r"|(?:^|\bis )(?:over|under|above|below|almost|nearly)) ?$",
    re.IGNORECASE,
)
# A bound, and the words of a problem that asks for it.
_BOUNDS = {
    r"(?i)\bat least\b": r"(?i)least|minim|fewest|smallest|need|must|requir",
    r"(?i)\bat most\b|(?:^|\bis )up to\b": r"(?i)most|maxim|greatest|largest|\bcan\b",
}
_DIRECTION = re.compile(
    r"\b(?:(?P<up>increas|gain|profit|ris(?:e|ing)|rose\b|gr[eo]w)|(?P<down>decreas|los[est]|drop|f[ae]ll|reduc|declin)"
    r"|(?P<north>north)|(?P<south>south)|(?P<east>east)|(?P<west>west)|(?-i:(?P<bc>BCE?)|(?P<ad>AD|CE))\b)",
    re.IGNORECASE,
)
_EXPLANATION = re.compile(r"(?<=\w)\W*? (?:because|since|as|which|where|when)\b|(?<=\w) \((?=.*[a-z]{3}.*\)\.?$)")
_NUMBER = re.compile(
    rf"(?:(?P<name>[a-zA-Z]) ?= ?)?(?:(?:[^a-zA-Z=<>!,]|,(?=\d\d\d)|(?<=\d )x(?= \d))*+= ?)*+"
    rf"(?P<sign>-?) ?(?:(?P<whole>\d{{1,9}})(?: |(?=\\)))??"
    rf"(?:(?P<top>{NUMBER})(?: ?/ ?(?P<bottom>{NUMBER}))?"
    r"|\\[dtc]?frac\{(?P<over>\d{1,60})\}\{(?P<under>\d{1,60})\})"
)
_NEXT_WORDS = re.compile(r"^(?: *+(?!(?:and|but|or|for|with|from|to|in|on|at|per)\b)[A-Za-z]++){0,2}")
# A whole statement up to its last value, with `#` for the others: "Multiplying # by # gives".
_CALCULATION = re.compile(
    r"[^#]*?(?:\b(?:multiply|divid|add|subtract)ing[a-z ]*+#[a-z ]*?\b(?:by|and|to|from)"
    r"|#[a-z ]*?\b(?:times|plus|minus|(?:multiplied|divided) by))[a-z ]*+#[a-z, ]*?"
    r"\b(?:is|equals|gives(?: us)?|yields|gets?|leaves|makes|comes to|results in) ?$",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d))?")
_CHOICE = re.compile(r"(?<![\w\\+*/^=])(?<![-+*/^=] )([A-J])(?![\w+*/^=(']| [+*/^=])")


@dataclass(frozen=True)
class MathAnswer:
    # Without its unit, and without its letter if it is a choice.
    text: str
    kind: Literal["number", "time", "formula", "words"] = "formula"
    # Of a number, or of a time in hours. "2 million" is also 2 if the problem counts in millions.
    readings: tuple[Fraction, ...] = ()
    unit: Unit | None = None
    # The other words that say what it is: `apples`, `north`, `March`.
    labels: frozenset[str] = frozenset()
    # Which way it goes, wherever the statement says so: `up`, `down`, `north`.
    directions: frozenset[str] = frozenset()
    # The `x` of `x = 3`.
    name: str = ""
    choice: str = ""
    # As it is shown in observations.
    written: str = ""
    # Whether it is the kind of amount that the problem asks for, where both say.
    is_asked_for: bool | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return (self.written or self.text)[:80]


class _Found(NamedTuple):
    before: str
    answer: MathAnswer


def read(statement: str, problem: MathProblem, *, is_formula: bool = False) -> list[MathAnswer]:
    """A formula, such as a box, is taken whole. In a sentence, values that only repeat the problem are left out."""
    if not statement.strip() or len(statement) > LONGEST_ANSWER:
        return []
    text = _tidied(_IN_TEXT_AFTER_VALUE.sub(lambda letters: _as_factor(letters, problem), statement))
    words = text.replace(_TEXT, "").strip(" .")
    if problem.options and (choices := _choices(words, problem)):
        return choices
    text = re.sub(rf"^ ?(?:\({_TEXT}?[A-E]\)|{_TEXT}?[A-E]\)) ++(?=[-\d])", "", text)
    is_spelled = in_digits(words) != words and not re.search(r"\d-[a-z]", in_digits(words))  # "one-to-one"
    if is_spelled and (is_formula or not re.search(r"\d", text)):
        text = _tidied(in_digits(re.sub(rf"{_TEXT}(?=[a-zA-Z]{{3}})", " ", text)))
    is_doubtful = bool(_DOUBT.search(in_digits(words)))
    if not (is_formula or is_doubtful):
        text = _conclusion(statement, text)
    found = [each for each in _formulas(text, problem, is_formula) if not _DENIAL.search(each.before)]
    if not found or (is_doubtful and len(found) == 1):
        return [MathAnswer(words, "words")]
    if not (is_formula or is_doubtful or all(re.fullmatch(r" ?(?:,|,? ?and|to) ?", f.before) for f in found[1:])):
        found = _results(found, problem)
    if any(_is_qualified(each, text, problem) for each in found):
        return [MathAnswer(words, "words")]
    directions = frozenset(str(word.lastgroup) for word in _DIRECTION.finditer(words))
    answers = [replace(answer, directions=directions) for answer in _added_up([each.answer for each in found])]
    if len(answers) == 1 and (is_formula or not found[0].before.strip()):
        return [replace(answers[0], labels=answers[0].labels | _labels(words.replace(answers[0].written, " ")))]
    return answers


def is_bare_value(statement: str, words: int = 1) -> bool:
    """A value, with little more than its unit."""
    text = _tidied(in_digits(statement))
    found = list(_formulas(text, read_problem(""), is_formula=False))
    rest = text.replace(_TEXT, "").replace(found[0].answer.written, " ") if found else ""
    is_led_in = words == 1 and bool(found) and bool(found[0].before.strip())
    return bool(found) and not is_led_in and len(re.findall(r"[^\W\d]{2,}", re.sub(r"\bor\b", "", rest))) <= words


def stated_unit(following: str) -> str:
    """The unit that follows a box."""
    match = re.match(
        r"(?:\$|\\[)\],; ]| )*+(?:\\text\{[^{}]*+\}|\\?%|[^\W\d]++(?:(?:/| per | )[^\W\d]++)?(?:\^\d)?)", following
    )
    text = _tidied(match[0]).replace(_TEXT, "") if match else ""
    unit, end = unit_at(text, 0)
    scale = text.partition(" ")[0]
    return rf"\text{{{text[:end]}}}" if unit and text[:end] not in ("A", "am") else scale if scale in SCALES else ""


def joined(parts: Sequence[MathAnswer], *, ordered: bool = False) -> MathAnswer:
    listed = ", ".join(part.choice or part.text for part in parts)
    return MathAnswer(f"({listed})" if ordered else listed)


def spelling(text: str) -> str:
    return re.sub(r"[\s{}]", "", text)


@lru_cache(maxsize=256)
def formulas_of(text: str) -> frozenset[str]:
    """How each of a problem's formulas and numbers is spelled."""
    lines = [line for line in text.split("\n")[:200] if len(line) <= 10 * LONGEST_ANSWER]
    found = [each for line in lines for each in _formulas(_tidied(line), read_problem(text), is_formula=False)]
    return frozenset([*(spelling(each.answer.text) for each in found), *map(str, numbers_in(in_digits(text)))])


def _as_factor(letters: re.Match[str], problem: MathProblem) -> str:
    r"""`18 \text{ x}` is 18x. A letter that may be a unit, such as `p` for pence, is one unless the problem uses it."""
    word = letters[1]
    is_variable = set(word) <= problem.variables | set("xyzXYZ") or (len(word) == 1 and word not in "cdptu")
    is_word = unit_named(word) or (len(word) > 1 and word in f"{_ASIDES} st nd rd th".split())
    return f" {word}" if is_variable and not is_word else letters[0]


def _tidied(text: str) -> str:
    for pattern, replacement in _TIDY:
        text = pattern.sub(replacement, text)
    text = _IN_TEXT.sub(lambda inner: " " + re.sub(r"(?<![^\W\d_])(?=[^\W\d_])", _TEXT, inner[1]) + " ", text)
    return re.sub(" {2,}", " ", text).strip()


def choice_in_words(statement: str, problem: MathProblem) -> str:
    """The letter of the option whose words the statement is, or ends in after "is". Empty if it names others too."""
    said = statement.replace("*", "").strip(" .!\"'")
    worded = {letter: text.strip(" .") for letter, text in problem.options.items() if re.search(r"[^\W\d]{3}", text)}
    for letter, option in sorted(worded.items(), key=lambda pair: -len(pair[1])):
        if option.casefold() == said[-len(option) :].casefold():
            lead = said[: -len(option)]
            if lead and not re.search(r"\b(?:is|are|was|were|be):? (?:the |an? )?[\"']?$", lead):
                return ""
            others = any(text.casefold() in lead.casefold() for text in worded.values())
            hedged = _DOUBT.search(lead) or _DENIAL.search(lead) or re.search(r"\b[B-HJ]\b|\bA\b(?! [a-z])", lead)
            return "" if others or hedged else letter
    return ""


def _choices(text: str, problem: MathProblem) -> list[MathAnswer]:
    if chosen := choice_in_words(text, problem):
        return [MathAnswer("", choice=chosen, written=text)]
    text = re.sub(r"^\(?[a-j](?:\)|[.:] |$)", lambda mark: mark[0].upper(), text)
    if not (_DOUBT.search(text) or choice_in_words(text.partition(" ")[2], problem)):
        text = re.sub(r"^(\W*+[A-J]\)?)(?:,? (?:because|since|as|while)\b|\. (?=[A-Z] ?[a-z])).*", r"\1", text)
    spelled = {spelling(_tidied(option).replace(_TEXT, "")): letter for letter, option in problem.options.items()}
    named = [
        letter
        for letter in _CHOICE.finditer(text)
        if letter[1] in problem.options and not re.match(r"[AI] (?!is\b|or\b|and\b)[a-z]", text[letter.start() :])
    ]
    if not named or (spelling(text) in spelled and len(text) > 3):
        return []
    rest = re.sub(r"^[\s).:,-]*?\s|^[).:]++", "", text[named[0].end() :]).strip()
    if spelled.get(spelling(rest)) == named[0][1] or not (_DOUBT.search(text) or len({m[1] for m in named}) > 1):
        if _DENIAL.search(text[: named[0].start()].rstrip("(")) or re.match(r"is (?:not|wrong|incorrect)", rest):
            return [MathAnswer(text, "words")]
        return [MathAnswer(rest or text[: named[0].start()].strip(" ("), choice=named[0][1], written=text)]
    return [MathAnswer("", choice=m[1], written=m[1]) for m in named] if len(named) > 1 else [MathAnswer(text, "words")]


def _conclusion(statement: str, text: str) -> str:
    """The part of a sentence that answers: what is in bold, or follows "so", less an explanation after it."""
    if len(bold := re.findall(r"\*\*([^*]*\d[^*]*+)\*\*", statement)) == 1:
        return _tidied(bold[0])
    text = re.split(r", (?:and )?(?:so|thus|therefore|hence)\b(?=.*\d)", text)[-1]
    text = re.sub(r"(?<=\d)([^\d]*?) because .*", r"\1", text, count=1)
    first_value = re.search(r"\d", text)
    explanation = first_value and _EXPLANATION.search(text, first_value.start())
    if (
        first_value
        and explanation
        and not re.search(r"[^\W\d]{3}", re.sub(r"\\[a-z]++", "", text[: first_value.start()]))
    ):
        return text[: explanation.start()]
    return re.sub(r"(?<=\d) \((?=[^a-z]*\)\.?$)", " and (", text)


def _formulas(text: str, problem: MathProblem, is_formula: bool) -> Iterator[_Found]:
    start = previous = 0
    for letters in [*_LETTERS.finditer(text), None]:
        if letters and (
            letters.start() < start or not _ends_formula(letters, text[start : letters.start()], problem, is_formula)
        ):
            continue
        end = letters.start() if letters else len(text)
        formula = _trimmed(text[start:end].rstrip("-/ " if letters else ""), is_formula)
        # The marks go, with a space in place of each so that positions hold.
        following = text[end:].replace(_TEXT, " ")
        scale = re.match(rf" ?({'|'.join(SCALES)})\b", following, re.IGNORECASE)
        unit, length = unit_at(following, scale.end() if scale else 0)
        is_whole = len(formula) == len(text.strip(" ."))
        if re.search(r"[\d\\π∞∅]|[\w)] ?[-+*/^=<>≤≥] ?[\w(]|\bpi\b|\binf", formula) or (formula and is_whole):
            answer = _answer(formula, scale[1].lower() if scale else "", unit, problem)
            written = f"{formula} {' '.join(following[:length].split())}".strip()
            at = text.index(formula, start) if formula in text[start:] else start
            is_asked = is_asked_for(unit, _NEXT_WORDS.findall(following)[0], problem.text)
            yield _Found(text[previous:at].replace(_TEXT, ""), replace(answer, written=written, is_asked_for=is_asked))
            previous = end + length
            start = max(previous, letters.end() if letters else 0)
        else:
            start = letters.end() if letters else end
        # What is stuck to a word belongs to it: `units^2`, `eggs/day`, `year-old`.
        start += (
            len(re.findall(r"^\d\w*|$", text[start:])[0]) if re.fullmatch("[A-Za-z]", text[start - 1 : start]) else 0
        )
        start += len(re.findall(rf"^(?: ?\^\{{?\d\}}?|[-/](?={_TEXT}?[a-z]))?", text[start:])[0])


def _ends_formula(letters: re.Match[str], formula: str, problem: MathProblem, is_formula: bool) -> bool:
    """Whether these letters are a word or a unit, and not variables."""
    word, following = letters[0], letters.string[letters.end() :]
    if word == "%":
        return not (re.match(r" ?[-+*/=\\]", following) or (is_formula and letters.string.count("%") > 1))
    if word[0] in "\\_" or (
        _FUNCTION.fullmatch(word.lstrip(_TEXT)) and (word != "sec" or re.match(r" ?[(^a-z]\b", following))
    ):
        return False
    if word[0] == _TEXT or not re.fullmatch(r"[a-zA-Z\u0391-\u03c9]++", word):
        return True
    is_variables = set(word) <= problem.variables and len(word) <= 3
    value = re.sub(r"\\[a-zA-Z]++|\bpi\b|sqrt|\de(?=-?\d)", "1", formula.rpartition("=")[2])
    if re.fullmatch(r"[^a-zA-Z]*[\d})π] ?", value) and not is_variables:
        unit, end = unit_at(letters.string, letters.start())
        if unit and not re.match(r" ?(?:[-+*/^_(=<>}]|\\(?!text))", letters.string[end:]):
            return True
    if len(word) > 2 and word.isupper() and formula.endswith(" ") and not (is_formula or is_variables):
        return True
    if len(word) > 2:
        is_glued = formula[-1:].isdigit() and len(word) == 3
        return not (
            is_variables or is_glued or word in "abcde" or not re.search(r"[aeiouy]", word, re.I) or word == "xyz"
        )
    if word.lower() not in _SHORT_WORDS.lower().split() or formula[-1:].isdigit():
        return False
    if len(word) == 1:
        return (
            not is_formula and bool(re.match(r" (?:[a-z]{2}|\d)", following)) and not re.search(r"[-+*/^=] ?$", formula)
        )
    return not (re.search(r"[-+*/^={] ?$", formula) or re.match(r"[+*/^=}]| [+*/^=]", following)) and (
        not is_formula or word in ("or", "no", "No", "to", "in", "is", "of", "am")
    )


def _trimmed(formula: str, is_formula: bool) -> str:
    """Less the punctuation of the sentence around it. In a formula `5!` is 120."""
    formula = re.sub(
        r"^(?:[\s,;:)!?\u3002\uff0c]|\.(?!\d))++", "", formula if is_formula else formula.removeprefix("- ")
    )
    formula = formula.rstrip(" ,.;:?(*\u3002\uff0c" + ("" if is_formula else "!-"))
    if formula.endswith(")") and not re.search(r"[(\[]", formula):
        return formula[:-1].strip()
    return formula[1:].strip() if formula.startswith("(") and not re.search(r"[)\]]", formula) else formula


def _answer(formula: str, scale: str, unit: Unit | None, problem: MathProblem) -> MathAnswer:
    if (clock := _CLOCK.fullmatch(formula)) and not re.search(r"ratio|odds|scale|proportion", problem.text, re.I):
        hours = sum(Fraction(int(part or 0), 60**place) for place, part in enumerate(clock.groups()))
        return MathAnswer(formula, "time", (Fraction(hours),), unit)
    number = _NUMBER.fullmatch(formula)
    bottom = number and value_of(number["bottom"] or number["under"] or "1")
    if not number or not bottom:
        text = f"({formula}) * {SCALES[scale]}" if scale else formula.removeprefix("=").strip()
        return MathAnswer(text, unit=unit, labels=frozenset(re.findall(r"^\d++_\{?(\d++)", text)))  # a numeral's base
    value = (int(number["whole"] or 0) + value_of(number["top"] or number["over"]) / bottom) * (
        -1 if number["sign"] else 1
    )
    readings = (value * SCALES[scale], *[value] * (scale in problem.text.lower())) if scale else (value,)
    text = str(readings[0]) if scale else formula[number.start("sign") :]
    kind: Literal["time", "number"] = "time" if unit and unit.base in ("am", "pm") else "number"
    return MathAnswer(
        f"{number['name']} = {text}" if number["name"] else text, kind, readings, unit, name=number["name"] or ""
    )


def _results(found: list[_Found], problem: MathProblem) -> list[_Found]:
    """In "18 eggs after 3 days" the 3 repeats the problem, and in "6 eggs * 3 = 18" the 18 is the result."""
    if len(found) == 1:
        return found
    found = found[max((i for i, each in enumerate(found) if "=" in each.answer.written), default=0) :]
    if len(found) == 3 and _CALCULATION.match("#".join(each.before for each in found)):
        return found[-1:]
    given = formulas_of(problem.text)
    if len(_added_up([each.answer for each in found])) > 1:
        found = [
            each
            for each in found
            if given.isdisjoint([spelling(each.answer.text), *map(str, each.answer.readings)])
            or _is_stated(each)
            or "=" in each.answer.written
        ] or found
    if any(each.answer.is_asked_for for each in found):
        found = [each for each in found if each.answer.is_asked_for is not False]
    stated = [each for each in found if _is_stated(each)]
    return stated if len(stated) == 1 and stated[0] is found[-1] and found[0].before.strip() else found


def _is_qualified(found: _Found, text: str, problem: MathProblem) -> bool:
    """As in "half of 14" or "at least 14", neither of which is 14."""
    around = found.before[-12:] + text.replace(_TEXT, "").rpartition(found.answer.written)[2][:10]
    is_bound = any(re.search(bound, around) and not re.search(asks, problem.text) for bound, asks in _BOUNDS.items())
    return "=" not in found.answer.written and (is_bound or bool(_OPERATION.search(found.before)))


def _is_stated(found: _Found) -> bool:
    return bool(re.search(r"\b(?:is|are|equals)(?: about| approximately)?:? ?$", found.before))


def _added_up(answers: list[MathAnswer]) -> list[MathAnswer]:
    """As in "2 hours 30 minutes"."""
    units = [answer.unit for answer in answers if answer.unit and answer.kind == "number"]
    sizes = [unit.size for unit in units]
    if len(answers) < 2 or len(units) < len(answers) or len({unit.dimension for unit in units}) > 1:
        return answers
    amounts = [answer.readings[0] * size for answer, size in zip(answers, sizes, strict=True)]
    if any(amount >= size for amount, size in zip(amounts[1:], sizes, strict=False)) or sizes[0] <= sizes[1]:
        return answers
    total = Fraction(sum(amounts)) / sizes[0]
    return [MathAnswer(str(total), "number", (total,), units[0], written=" ".join(map(str, answers)))]


def _labels(text: str) -> frozenset[str]:
    words = [word for word in re.findall(r"(?<!\\)\b[a-z]{3,}", text.lower()) if word not in _ASIDES.split()]
    return frozenset(word.removesuffix("s")[:4] for word in words if not _FUNCTION.fullmatch(word))
