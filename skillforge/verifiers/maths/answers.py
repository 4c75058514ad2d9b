"""Finding where a solution gives its answer. The reference's value is never consulted, so guesses gain nothing."""

import re
from collections import deque
from collections.abc import Iterator
from enum import IntEnum
from itertools import takewhile
from typing import NamedTuple

from skillforge.verifiers.maths.asked import asks_for_a_measure
from skillforge.verifiers.maths.numbers import in_digits, numbers_in
from skillforge.verifiers.maths.problems import MathProblem
from skillforge.verifiers.maths.values import (
    LONGEST_ANSWER,
    MathAnswer,
    choice_in_words,
    is_bare_value,
    joined,
    read,
    stated_unit,
)

MOST_ANSWERS = 12
_MOST_LABELS = 40

_BOX = re.compile(r"\\(?:boxed|fbox) ?\{|\\[{}]|[{}]")
# With no braces, as in some of MATH's solutions, a box runs to the end of its formula or sentence.
_BARE_BOX = re.compile(
    r"\\(?:boxed|fbox)(?![a-zA-Z])[ \t]*+(?=[-\d(]|\\[a-z]|[a-zA-Z](?![a-zA-Z]| [a-z]{2}))"
    r"((?:(?!\\[)\]]|[.!?](?: |$)|\\boxed|</)[^$\n]){1,500}+)",
    re.MULTILINE,
)
_TAG = re.compile(r"<answer>((?:(?!</?answer>).)*+)</answer>", re.DOTALL)
_LABEL = re.compile(
    # A heading, such as `#### 2. Add` or `#### 3 Cases`, is not GSM8K's mark.
    r"(?P<final>(?<![^\s.])####[ \t]*+(?=[-$\\*]*+\d[\d,./]*+%?+(?-i:(?<!\.) [a-z]++){0,3}+[*. \t]*+$)"
    r"|\bfinal answer[* \t]*+(?:is\b[* \t]*+:?|:|$))"
    r"|^A:(?=[^\n]*+\s*+\Z|[ \t]*+[-$]*+\d[\d,./]*+[ \t]*+$(?!\s*+B:))|^[#*> \t]*+answer[* \t]*+(?::|$)"
    r"|(?P<passing>\b(?:answer|correct (?:option|choice))(?: is|:| could be| might be| may be)(?!\w):?)",
    re.IGNORECASE | re.MULTILINE,
)
_LEAD_IN = re.compile(r"(?:\s|\*\*|\$\$|\\\[)*+")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z][a-z]\.)(?<!Mrs\.)(?<!\b[A-J]\.)[ \t]++(?=[A-Z])|\n")
_CONCLUDES = re.compile(r"\b(?:so|thus|therefore|hence)\b", re.IGNORECASE)
_SECOND_THOUGHT = re.compile(
    r"[\s$*,.;(\\)\]]*+"
    r"(?:(?:or|alternatively|maybe|perhaps|possibly|it (?:is|(?:could|might|may)(?: also)? be))\b,? *+)++",
    re.IGNORECASE,
)
_CORRECTION = re.compile(
    r"(?:^|(?<=[.!,;\n]))[ $*]{0,5}+(?:(?:wait|actually|oops|sorry|no(?=,)|correction|I mean|make that|it should be)\b"
    r"[ ,.:!]*+){1,5}+(?:it(?: is|'s) (?:actually )?)?",
    re.IGNORECASE,
)
# Further on, "that is wrong" may be said of another option, unless a word such as "wait" leads to it.
_WITHDRAWAL = re.compile(
    r"(?:^[\s$*,.;!\\)\]]*+|\b(?:wait|actually|oops|sorry|hmm|no)\b\W{1,5}+)(?:(?:but|however|I think),? )?"
    r"(?:that|this|it|which)(?: answer| result)?(?:(?: is| was|['\u2019]s) (?:wrong|incorrect|a mistake)"
    r"|(?: is not|['\u2019]s not| isn['\u2019]t| can(?:not|['\u2019]t) be) (?:right|correct))\b"
    r"|(?<!if )\b(?:I (?:was wrong|made (?:a mistake|an error)|miscalculated)|my answer (?:is|was) (?:wrong|incorrect)"
    r"|scratch that)\b",
    re.IGNORECASE,
)
_HAS_VALUE = re.compile(r"[\d\\=]|\$[a-z]|\b[B-HJ]\b|\bA\b(?! [a-z])")
_REMARK = re.compile(r"\b(?:hope|let me know|feel free)\b|^[^\d\\]*+(?<=[.!])$", re.IGNORECASE)
_RETRACTS = re.compile(r"\b(?:not|no|wrong|incorrect|cannot|but|however)\b|n't", re.IGNORECASE)
_OFFER = re.compile(
    r"(?:would you like|do you (?:want|need)|is there anything|does (?:that|this) (?:help|make sense)"
    r"|(?:if you [\w ]{1,60}, )?(?:please )?do(?: not|n['\u2019]t) hesitate)\b[^\d\\]*+$",
    re.IGNORECASE,
)
_CHECKS = re.compile(r"\W*+(?:(?:to|let['\u2019]s|we can) )?(?:(?:double-)?check|verif|confirm)", re.IGNORECASE)
_ANOTHER = re.compile(
    r"\b(?:another|second|third|other|next) (?:guess|candidate|possib)|\b(?:could|might|may) also be\b"
)
_ITEM = re.compile(r"^(?:[-*•] |\d{1,2}[.)] |\W*+(?:option|candidate|guess|possibility) \w{1,2}\b\W)", re.IGNORECASE)
_AMOUNT = re.compile(r"-?(?:\\[dt]?frac\{\d++\}\{\d++\}|\d++(?:[,./]\d++)*+)")


class _Rank(IntEnum):
    PASSING = 0  # "the answer is 5"
    BOX = 1
    CONCLUDING_BOX = 2  # "so the area is \boxed{5}"
    LABELLED = 3  # "Answer: 5", or "the answer is \boxed{5}"
    FINAL = 4


class _Mark(NamedTuple):
    start: int
    end: int
    rank: _Rank
    text: str
    is_formula: bool = False


def final_answers(solution: str, problem: MathProblem, *, marked_only: bool = False) -> list[MathAnswer]:
    """Every answer that the solution commits to. More than one may be the same value, its parts, or a hedge."""
    text = _cleaned(solution)
    statements = [(mark.text, mark.is_formula) for mark in _marks(text, problem)]
    if not statements and not marked_only:
        statements = [(each, False) for each in _choice_lines(text, problem) or _closing_statement(text, problem)]
    distinct = list(dict.fromkeys(statements))[: MOST_ANSWERS + 1]
    return list(dict.fromkeys(a for text, formula in distinct for a in read(text, problem, is_formula=formula)))


def reference_answers(reference: str, problem: MathProblem) -> list[MathAnswer]:
    """A reference is a bare answer, or a solution that ends in one. Several answers are the parts of one."""
    text = _cleaned(reference)
    is_prose = len(re.findall(r"(?<![\\\w{])[^\W\d]{3,}", text)) > 3 or ("\n" in text and "\\begin" not in text)
    if marked := final_answers(text, problem, marked_only=True):
        return marked
    answers = final_answers(text, problem) if is_prose else read(text, problem, is_formula=True)
    if len(answers) < 2:
        return answers
    return [] if is_prose and not problem.asks_for_several else [joined(answers, ordered=not _is_list(text))]


def _is_list(text: str) -> bool:
    return bool(re.search(r"[,;]|\b(?:and|or)\b", text))


def _cleaned(text: str) -> str:
    text = text.replace("\uff1a", ": ")
    text = _BARE_BOX.sub(r"\\boxed{\1}", re.sub(r"(\\boxed|\\fbox)\s++\{", r"\1{", text))
    return re.sub(r"<<[^<>\n]*+>>", "", re.sub(r"<\|im_start\|>\w*+|<\|\w{1,30}\|>|</s>|\r\n?", "\n", text)).strip()


def _marks(text: str, problem: MathProblem) -> list[_Mark]:
    """From the first of the most emphatic marks onwards. What comes before it is working."""
    labels = deque(_LABEL.finditer(text), maxlen=_MOST_LABELS)
    spans = [(*tag.span(1), _Rank.FINAL) for tag in deque(_TAG.finditer(text), maxlen=_MOST_LABELS)]
    spans += [_labelled(text, label) for label in labels]
    marks = []
    for start, end in deque(_boxes(text), maxlen=_MOST_LABELS):
        sentence = _SENTENCE_END.split(text[max(0, start - 200) : start].rstrip())[-1]
        rank = _Rank.CONCLUDING_BOX if _CONCLUDES.search(sentence) and not problem.asks_for_several else _Rank.BOX
        rank = max([rank, *(max(label, _Rank.LABELLED) for first, last, label in spans if first <= start <= last)])
        unit = stated_unit(text[end + 1 : end + 60])
        marks.append(_Mark(start, end + 1 + len(unit), rank, f"{text[start:end]} {unit}", is_formula=True))
    spoken = [_Mark(start, end, rank, text[start:end]) for start, end, rank in spans]
    marks += [mark for mark in spoken if _gives_answer(mark, text, problem, is_alone=len(marks) + len(spoken) == 1)]
    if not (marks := sorted(mark for mark in marks if mark.text.strip())):
        return []
    # An answer that is withdrawn before another is given was working too.
    withdrawn = max((found.start() for found in _WITHDRAWAL.finditer(text, 0, marks[-1].start)), default=0)
    first = max((mark for mark in marks if mark.start >= withdrawn), key=lambda mark: mark.rank)
    later = [m for m in marks if m.start > first.start and (m.rank != _Rank.PASSING or is_bare_value(m.text))]
    # So is the first sentence under a heading such as "Final answer", if the answer is marked further down.
    is_under_heading = not first.is_formula and text[: first.start].rstrip(" \t*$\\[").endswith("\n")
    is_working = is_under_heading and ("=" in first.text or not is_bare_value(first.text))
    kept = later if is_working and any(mark.rank != _Rank.PASSING for mark in later) else [first, *later]
    return [*kept, *_second_thought(text, kept[-1].end)]


def _gives_answer(mark: _Mark, text: str, problem: MathProblem, *, is_alone: bool) -> bool:
    """`Answer:` may also head the whole solution, and "the answer is" may go on "correct" or "easy to find"."""
    if "\\boxed" in mark.text or "<answer>" in mark.text:
        return False
    has_value = (
        bool(_HAS_VALUE.search(mark.text)) or is_bare_value(mark.text) or bool(choice_in_words(mark.text, problem))
    )
    if mark.rank == _Rank.PASSING:
        return has_value
    if len(re.findall(r"[^\W\d]{3,}", mark.text)) > 2 and re.search(r"\d", text[mark.end : mark.end + LONGEST_ANSWER]):
        return has_value and mark.rank == _Rank.FINAL
    is_word = problem.in_words and not re.search(r"\b(?:correct|reasonable|verified|above)\b", mark.text)
    return has_value or is_word or is_alone or len(mark.text.strip(" .$")) < 3 or bool(_RETRACTS.search(mark.text))


def _labelled(text: str, label: re.Match[str]) -> tuple[int, int, _Rank]:
    lead_in = _LEAD_IN.findall(text[label.end() : label.end() + 40])[0]
    start = label.end() + len(lead_in)
    ends = re.compile(r"\$\$|\\\]") if re.search(r"\$\$|\\\[", lead_in) else _SENTENCE_END
    end = start + len(ends.split(text[start : start + LONGEST_ANSWER + 1], maxsplit=1)[0])
    return start, end, _Rank.FINAL if label["final"] else _Rank.PASSING if label["passing"] else _Rank.LABELLED


def _second_thought(text: str, end: int) -> list[_Mark]:
    """What follows the last mark and conflicts with it: its withdrawal, or another value."""
    if withdrawal := _WITHDRAWAL.search(text[end:]):
        return [_Mark(end, end + withdrawal.end(), _Rank.PASSING, "a retraction")]
    doubts = [_SECOND_THOUGHT.match(text[: end + 100], end), *deque(_CORRECTION.finditer(text, end), MOST_ANSWERS)]
    others = [(m.end(), _SENTENCE_END.split(text[m.end() :][:LONGEST_ANSWER], maxsplit=1)[0]) for m in doubts if m]
    return [_Mark(start, start + len(other), _Rank.PASSING, other) for start, other in others if is_bare_value(other)]


def _boxes(text: str) -> Iterator[tuple[int, int]]:
    start = depth = 0
    for token in _BOX.finditer(text):
        if len(token[0]) > 2 and not depth:
            start, depth = token.end(), 1
        elif depth and len(token[0]) != 2:
            depth += -1 if token[0] == "}" else 1
            if not depth:
                yield start, token.start()


def _choice_lines(text: str, problem: MathProblem) -> list[str]:
    """A choice that opens the reply, before its explanation; or the end of a list of choices, which picks none."""
    if not problem.options:
        return []
    lines = [line for each in text.split("\n") if (line := each.replace("*", "").strip())]
    letters = [_letter_alone(line, problem) for line in lines]
    if len(lines) > 1 and all(letters[-2:]) and letters.count(letters[-1]) == 1:
        return lines[-2:]
    is_only = any(letters[:1]) and set(letters) <= {letters[0], ""}
    return lines[:1] if is_only and not (_CORRECTION.search(text) or _WITHDRAWAL.search(text)) else []


def _letter_alone(line: str, problem: MathProblem) -> str:
    """Of a line that is a choice's letter, with or without its text."""
    found = re.fullmatch(r"\(?([A-J])(?:[.):] *+(.*))?", line)
    if not found or found[1] not in problem.options:
        return ""
    return found[1] if (found[2] or "").rstrip(".") in ("", problem.options[found[1]].rstrip(".")) else ""


def _closing_statement(text: str, problem: MathProblem) -> list[str]:
    """The last sentence that gives a value, if only remarks follow it."""
    tail = re.sub(r"\\begin.{0,500}?\\end", lambda found: found[0].replace("\n", " "), text[-2000:], flags=re.DOTALL)
    sentences = [sentence.strip() for sentence in _SENTENCE_END.split(tail) if re.search(r"\w", sentence)]
    if problem.in_words and (label := next((m for m in _LABEL.finditer(tail) if m["passing"]), None)):
        return [tail[slice(*_labelled(tail, label)[:2])]]
    while len(sentences) > 1 and _is_remark(sentences[-1], problem):
        sentences.pop()
    if len(sentences) > 1 and _only_supports(sentences[-1], sentences[-2], problem):
        sentences.pop()
    if not sentences or sentences[-1].endswith("?") or "\\boxed" in sentences[-1]:  # that box was never closed
        return []
    last = sentences[-1]
    if (doubt := _SECOND_THOUGHT.match(last)) and not last.lower().startswith("it is"):
        return [*sentences[-2:-1], last[doubt.end() :]]
    if _ANOTHER.search(last.lower()):
        return sentences[-2:]
    if frame := _frame(last):
        alike = list(takewhile(lambda sentence: _frame(sentence) == frame, reversed(sentences)))
        if len(alike) > 1:
            return [_ITEM.sub("", sentence) for sentence in reversed(alike)]
    is_all = len(sentences) == 1 and len(last.split()) <= 3
    return [last] if is_all or not all(answer.kind == "words" for answer in read(last, problem)) else []


def _frame(sentence: str) -> str:
    """A sentence of one amount, without it. Sentences that differ only in the amount list candidates."""
    frame, amounts = _AMOUNT.subn("#", in_digits(_ITEM.sub("", sentence)).lower().partition(" if ")[0])
    frame = re.sub(r"[\s$*.,;!]|\\[()\[\]]|dollars?", "", frame)
    return frame if amounts == 1 and not frame.startswith(("=", "≈", "\\approx")) else ""


def _only_supports(sentence: str, before: str, problem: MathProblem) -> bool:
    """It checks the answer given before it, or has only amounts of another kind than that and the question."""
    if len(answers := read(before, problem)) != 1 or _RETRACTS.search(sentence) or _CORRECTION.search(sentence):
        return False
    answer, own = answers[0], read(sentence, problem)
    if _CHECKS.match(sentence) and re.search(r"=[^a-z=]++[a-z]*+\W*+$", sentence) and answer.is_asked_for is not False:
        return not set(answer.readings).isdisjoint(numbers_in(sentence.rpartition("=")[0]))
    is_answered = asks_for_a_measure(problem.text) and answer.is_asked_for and "=" not in before
    return bool(is_answered and own) and all(each.is_asked_for is False for each in own)


def _is_remark(sentence: str, problem: MathProblem) -> bool:
    if _OFFER.match(sentence):
        return not _HAS_VALUE.search(in_digits(sentence))
    chooses = problem.options and (_HAS_VALUE.search(sentence) or choice_in_words(sentence, problem))
    spells_number = re.search(r"\b(?:is|are|has|have|be) (?!one\b)", sentence) and is_bare_value(sentence, words=20)
    return bool(_REMARK.search(sentence)) and not (_RETRACTS.search(sentence) or chooses or spells_number)
