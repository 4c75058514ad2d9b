"""What the rules did not read.

A word is read if it is a function word, or if a check made from its sentence accounts for it. Any other word is
unread, so wording that nobody foresaw is reported and never taken as checked.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

from ..checks import Check
from ..text.languages import LANGUAGE_NAMES
from ..text.words import fold
from .context import NAMED_PART, named_scope
from .grammar import COMMAND, EXAMPLE, MODAL, QUOTE, TEXT, WHOLE, any_of, gap
from .instructions import ADDRESSES_WRITER, Instruction
from .patterns import Cued
from .places import ORDINAL, position_of
from .quantities import SUFFIX, Quantity, find_quantities

MOST_UNCHECKED = 50

_FUNCTION_WORDS = """a an the this these that which it its there you your i we me us please kindly also and but then
    in into of to with as by be is are been being do does can could would will should must shall need has have having
    use using include contain consist write written give provide keep stay make sure ensure remember want like put add
    response respond answer reply replies output entire whole overall total long length exact exactly only just
    following format formatted formatting structure organize organise present composed explicitly throughout always
    anywhere somewhere while additionally"""
_BANS = "no not never don't doesn't shouldn't mustn't cannot can't without avoid refrain from any at all single exclude"
_BANS += " omit allowed permitted forbidden banned prohibited neither nor or"
_OCCURS = "appear occur mention times say repeat incorporate both"
_PHRASES = f"{_OCCURS} word keyword key phrase term verbatim"
_EDGES = "word phrase sentence line text question very off"
_CAPITALS = "all caps capital capitalize capitalise upper uppercase lower lowercase case letter"
_LISTS = "list item point step markdown"
# By a check's kind, or by what it counts, besides the words of that name.
_WORDS_OF = {
    "count": "count limit restrict divide split distinct separate",
    "capital_word": f"{_CAPITALS} {_OCCURS} such",
    "item": _LISTS,
    "bullet": _LISTS,
    "sub_bullet": f"{_LISTS} subbullet subpoint nested indented under for",
    "numbered_item": _LISTS,
    "heading": "header subheading markdown",
    "highlight": "section part text phrase word italic italicize bold markdown asterisk",
    "bold_span": "text",
    "placeholder": "square bracket represented",
    "code_block": "snippet fenced",
    "table": "markdown",
    "table_column": "markdown",
    "digit": "numeral",
    "markdown_mark": "plain text",
    "character_count": f"{_OCCURS} letter mark point",
    "separated": "paragraph section part response divider markdown asterisk symbol each other between them different",
    "labelled_sections": "mark each beginning start x",
    "keyword": f"{_PHRASES} hashtag placeholder",
    "forbidden": _PHRASES,
    "one_of": f"{_PHRASES} or either option choose from",
    "starts_with": f"{_EDGES} begin beginning open first or",
    "ends_with": f"{_EDGES} finish close conclude last final or",
    "initial": "start begin beginning letter capital number",
    "opening_question": "start begin beginning open",
    "sign_off": "name phrase",
    "repeats_request": "first for word without change before question prompt above below",
    "postscript": "post script note line at end bottom finish start begin beginning p s ps",
    "title": "wrap wrapped enclosed double angular angle square bracket",
    "quoted": "wrap wrapped enclose double quotation mark around inside",
    "case": f"{_CAPITALS} every each all small entirely character everything word",
    "title_case": "capitalize capitalise first letter every each word",
    "part_title": "heading header subheading all caps letter enclosed",
    "code_language": "block syntax highlighting",
    "language": "entirely other",
    "json": "valid wrap wrapped return key field nothing else",
}
_NAMES_OF_MARKS = {
    ",": "comma",
    "!": "exclamation",
    "?": "question",
    ";": "semicolon",
    ":": "colon",
    ".": "period full stop",
    "—": "em dash",
    "-": "hyphen",
    "'": "apostrophe",
    "(": "parentheses",
    '"': "quotation",
    "*": "asterisk",
}
_BOUNDS = ("minimum", "maximum", "length")
_LITERALS = ("text", "words", "options", "label", "marker", "keys", "character", "separator")

# A symbol or a quotation is a word too. The first alternative is only a quicker way to the second.
_WORD = re.compile(r"[a-z]++(?![\w'])|[^\W_]+(?:'[^\W_]+)?|[^\s\w,;:.!?()'\"*#<>\[\]-]")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s)$|(?<=us)(?:ing|ed|es|e)$")
_CLAUSE_BREAK = re.compile(  # a search finds a leading class of characters quickly
    rf"[,; ](?:(?<! ) (?:and |but )?+|(?<= )(?:and|but|while|(?<!by )(?<!with )-) )(?!{QUOTE}(?:$|,| and| or)|etc\b)"
)
_NAMES_RESPONSE = re.compile(
    rf"\b(?:your (?:{WHOLE} )?{gap(1)}{TEXT}|(?:in|of|keep|limit) the (?:{WHOLE} )?{TEXT}(?! of)"
    rf"|^the (?:{WHOLE} )?{TEXT}(?= (?:{MODAL}|is|has|does|\w+s)\b))"
)
_NTH_WORD = re.compile(f"({ORDINAL}) word")
_OBJECT_OF_EDGE = re.compile(rf"\b(?:end|finish|close|conclude|start|begin|open) the {gap(3)}with\b")
_SHOWS_FORM = Cued("number of |[|<<|*", rf"\bnumber of |{EXAMPLE}[.:,]{{0,2}} (?:\[[^\]]*\]|<<[^>]*>>|\*[^*]*\*)")
# Made of words that are read elsewhere, yet a demand of their own.
_OWN_DEMAND = Cued(
    "or |answer|respon|repl",
    rf"\bor (?!less|more|words)(?:else|is|are|has|be|in|{COMMAND}|\w+s) \w"
    r"|\b(?:an? (?:answer|response|reply)|answers|responds|replies)$",
)
_SPEAKS_OF_FORM = re.compile(
    any_of(
        """words?, keywords?, phrases?, sentences?, paragraphs?, lines?, letters, syllables?, stanzas?, bullets?,
        sections?, headings?, title, commas?, punctuation, capitals?, \\w*case, bold, italics?, rhym\\w+, alliterat\\w+,
        acrostic, format\\w*, json, xml, yaml, html, markdown, table, tone, style, voice, tense, person,
        language, order, without, using, no, not, never, avoid\\w*, only, each, every, except, unless, must, should,
        like, \\d+, (?:start|begin|end)\\w*"""
    )
)
_SETS_TASK = re.compile(
    r"(?:please |(?:can|could|would) you (?:please )?)?"
    + any_of(
        """write(?! (?:in|as|it|\\w+ly)\\b), compose, draft, create, generate, describe, explain, tell, give, list,
        name, summari[sz]e, define, compare, discuss, suggest, recommend, translate, rewrite, solve, find, plan, help,
        what, who, why, how, which, when, where, i (?:need|want)"""
    )
)
_LEAVES_TASK = re.compile(rf"{COMMAND}|\w+(?:ing|ly)\b|(?:in|with|as|for|it|your|the {TEXT})\b")
_SETS_SCENE = re.compile(r"(?:at|in|for|before) ")
_GIVES_BACKGROUND = re.compile(
    any_of("i, i'm, i've, my, we, our, he, she, they, his, her, their, the, this, it, a, an, there, here, you are, hi")
    + r"|hello|thanks|(?:is|are|does|did|what|who|why|how|which|when|where)\b"
)


class _Wording(NamedTuple):
    """The stems that a check accounts for."""

    names: frozenset[str]
    others: frozenset[str]  # those that may go with its names
    literals: tuple[frozenset[str], ...]


def unread(
    sentences: Sequence[Instruction], checks: Sequence[Sequence[Check]], shared: Sequence[Check]
) -> tuple[tuple[str, ...], bool]:
    """The instructions that are not covered, and whether everything is.

    `checks` are each sentence's own, and `shared` those read from the prompt's layout. The task itself ("Describe
    moss") and what is only background are not listed, unless they speak of form.
    """
    listed: dict[str, None] = {}
    is_complete, has_task = True, False
    for sentence, own in zip(sentences, checks, strict=True):
        if len(listed) >= MOST_UNCHECKED:
            return (*listed, "and whatever follows"), False
        if sentence.role != "instruction":
            is_complete = False
            if sentence.cased in listed or not _may_instruct(sentence):
                continue
        spans, is_task = [], False
        for start, end, words in _clauses(sentence, [*own, *shared]):
            is_complete = is_complete and not words
            if is_task:
                is_task = not _LEAVES_TASK.match(sentence.text, start)
            else:
                is_task = bool(words and not has_task and _SETS_TASK.match(sentence.text, start))
            has_task = has_task or is_task
            spans.append((start, end, bool(_SPEAKS_OF_FORM.search(" ".join(words)) if is_task else words)))
        for is_unchecked, run in groupby(spans, key=lambda span: span[2]):
            if is_unchecked and (clauses := list(run)):
                listed[sentence.prompt.restore(sentence.cased[clauses[0][0] : clauses[-1][1]])] = None
    return tuple(re.sub(QUOTE, '"..."', text) for text in listed), is_complete


def is_covered(instruction: str, wording: str) -> bool:
    """Whether `wording` holds every word of the instruction that carries meaning."""
    return _stems(instruction) <= _stems(wording) | _FUNCTION_STEMS


def _may_instruct(sentence: Instruction) -> bool:
    text = sentence.text
    if sentence.role == "material":
        return bool(_SPEAKS_OF_FORM.search(text) and ADDRESSES_WRITER.match(text))
    return any(map(str.isalpha, text)) and bool(not _GIVES_BACKGROUND.match(text) or _SPEAKS_OF_FORM.search(text))


def _clauses(sentence: Instruction, checks: Sequence[Check]) -> Iterator[tuple[int, int, list[str]]]:
    """Where each starts and ends, and its unread words."""
    text, phrases = sentence.text, sentence.prompt.phrases
    rest = text
    for first, last in _read_spans(text, checks) if checks else ():
        rest = rest[:first] + " " * (last - first) + rest[last:]
    breaks = [found.span() for found in _CLAUSE_BREAK.finditer(text)]
    clauses = [(start, end) for (_, start), (end, _) in pairwise([(0, 0), *breaks, (len(text), 0)])]
    wordings = list(map(_wording, checks))
    named = [wording.names for wording in wordings]
    literals = [literal for wording in wordings for literal in wording.literals]
    may_limit_keys = any(check.kind == "json" and not check.only_keys for check in checks)
    written: list[frozenset[str]] = []
    for place, (start, end) in enumerate(clauses):
        clause = text[start:end]
        found = _WORD.findall(rest, start, end)
        left = (set(map(_stem, found)) - _FUNCTION_STEMS).difference(*named)
        for names, others, _ in wordings:
            if left.isdisjoint(others):
                continue
            if len(clauses) > 1 and not _SETS_SCENE.match(text, start):
                # In 'end with "Bye" and ask a question', the first clause's check does not account for "question".
                written = written or [_stems(sentence.prompt.restore(text[slice(*each)])) for each in clauses]
                if names.isdisjoint(written[place]) and not all(map(names.isdisjoint, written)):
                    continue
            left -= others
        # A quotation is read if a check has all its words.
        left -= {mark for mark in left if phrases.get(mark) and any(map(_stems(phrases[mark]).issubset, literals))}
        words = [word for word in found if _stem(word) in left] if left else []
        if words and may_limit_keys:
            words += re.findall(r"(?<!json )\bonly\b(?! (?:valid )?json)", clause)
        yield start, end, words + _OWN_DEMAND.findall(clause)


def _read_spans(text: str, checks: Sequence[Check]) -> Iterator[tuple[int, int]]:
    """Amounts and places that some check has, and phrases that only name the response or show a form."""
    fields = list(map(vars, checks))
    limits = [[each[name] for name in _BOUNDS if each.get(name) is not None] for each in fields]
    for quantity in find_quantities(text):
        if any(_has_amount(bounds, quantity) for bounds in limits if bounds):
            yield quantity.start, quantity.end
    if places := {(each["part"], each["position"]) for each in fields if each.get("part")}:
        for named in NAMED_PART.finditer(text):
            if (where := named_scope(named[0])) and (where["part"], where["position"]) in places:
                yield named.span()
        for nth in _NTH_WORD.finditer(text) if any(part == "word" for part, _ in places) else ():
            if ("word", position_of(nth[1])) in places:
                yield nth.span()
    has_edge = any(check.kind in ("starts_with", "ends_with") for check in checks)
    patterns: list[re.Pattern[str] | Cued] = [SUFFIX, _NAMES_RESPONSE, _SHOWS_FORM, *[_OBJECT_OF_EDGE] * has_edge]
    for pattern in patterns:
        yield from map(re.Match.span, pattern.finditer(text))


def _has_amount(bounds: Sequence[int], quantity: Quantity) -> bool:
    """A negation moves a bound by one, and "500 words" lies within its tolerance."""
    stated = [bound for bound in (quantity.minimum, quantity.maximum) if bound is not None]
    is_negated = len(stated) == 1 and any(abs(bound - stated[0]) == 1 for bound in bounds)
    return is_negated or all(min(bounds) <= number <= max(bounds) for number in stated)


@lru_cache(maxsize=1024)
def _wording(check: Check) -> _Wording:
    fields, literals = vars(check), list(_literals(check))
    names = [check.kind, *(fields.get(name) or "" for name in ("unit", "style", "shape"))]
    words = [*(_WORDS_OF.get(name, "") for name in names), "each" if fields.get("part") else ""]
    names += [*literals, *(_NAMES_OF_MARKS.get(text, "") for text in literals)]
    names.append(LANGUAGE_NAMES.get(fields.get("language", ""), ""))
    if fields.get("maximum") is not None or check.kind in ("forbidden", "case", "language"):
        words.append(_BANS)
    return _Wording(_stems(" ".join(names)) - _FUNCTION_STEMS, _stems(" ".join(words)), tuple(map(_stems, literals)))


def _literals(check: Check) -> Iterator[str]:
    for name in vars(check).keys() & _LITERALS:
        value = getattr(check, name)
        yield from [value] if isinstance(value, str) else value


@lru_cache(maxsize=256)
def _stems(text: str) -> frozenset[str]:
    return frozenset(map(_stem, _WORD.findall(fold(text))))


@lru_cache(maxsize=4096)
def _stem(word: str) -> str:
    return _ENDING.sub("", word)


_FUNCTION_STEMS = _stems(_FUNCTION_WORDS)
