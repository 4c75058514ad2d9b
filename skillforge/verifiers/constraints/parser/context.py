"""What the words around a match say about it: is it wanted or banned, and of which part of the response?"""

import re
from typing import Literal, TypedDict

from ..text.units import Part
from .grammar import COMMAND, MODAL, NEGATION, QUOTE, RESPONSE, TEXT, USE, WHOLE, any_of, gap
from .instructions import Instruction
from .patterns import Cued, CuedAtEnd, holds_any
from .places import ORDINAL, follows_qualifier, is_qualified, position_of
from .quantities import NUMBER, Quantity, number_value

Polarity = Literal["wanted", "banned", "unclear"]

_CLAUSE_BREAK = re.compile(r",|;|\(| (?:(?:and|but|while|then)\b|- )")
_DOUBLE_NEGATIVE = Cued(
    "for|fail|neglect|omit|only|just|no ",
    rf"{NEGATION} (?:forget|fail|neglect|omit|only|just)\b|\bno (?:\w{{4,7}} than|matter)\b",
)
_NEGATION = Cued("no|n't|never|neither|without|avoid|refrain|exclud|omit", NEGATION)
_NEGATED_VERB = re.compile(r"\b(?:not|never|cannot|avoid|refrain)\b|n't\b")
_BAN_WITH_EXAMPLES = re.compile(rf"(?:{_NEGATED_VERB.pattern})[^,;]{{1,60}}, including $")
_NEGATION_LINK = any_of(
    """to, from, of, be, go, going, run, make, let, give, me, ever, allowed, permitted, any, a, an, the, single, in,
    with, as, it, your, entire, whole, appear, occur, used, mentioned, repeated, written, formatted, format, answer,
    respond, reply, response, start, begin, end, wrap, keywords?, words?, phrases?, terms?, letters?, following,
    these, even, all, markdown, kind, other, or"""
)
_GOVERNING_NEGATION = re.compile(rf"{NEGATION}(?: (?:{USE}|{_NEGATION_LINK}|{QUOTE}|\w\b)){{0,7}}:? ?$")
_SECOND_BAN = re.compile(rf"(?:{_NEGATED_VERB.pattern}) {USE} {gap(5)}or {USE}(?: {_NEGATION_LINK}){{0,4}} $")
_OPTIONAL = Cued(
    "you |feel free|optional|need|if|whether|unless|not|n't",
    r"\byou (?:can|may|could|might)\b(?! (?:not|only))|\bfeel free\b|\boptional|\bno need\b|\b(?:if|whether|unless)\b"
    r"|(?:\bnot|n't) (?:have|need|required) to\b|\bneed not\b|\bor not\b",
)
_OF_NO_PART = Cued("no", r"\b(?:no|none of the) (?:single )?(?:sentence|line|paragraph|bullet|item|section)s? \w")
# Neither half of "answer in JSON or use under 9 words" binds.
_ALTERNATIVE = re.compile(
    r"(?:^|\w \S{1,30} )or (?:else )?(?:in|as|be|is|has|have|(?:use|write|keep|include|contain|answer|end|start)s?) "
)
_DESCRIBES_PROGRAM = Cued(
    "function|program|script|method|class|reg|query|algorithm|code|macro|app",
    any_of("function, program, script, method, class, regex, regular expression, query, algorithm, code, macro, app")
    + rf" {gap(3)}(?:that|which|to|should|must|matching|returning|checking)\b",
)
_DESCRIBES_SOMEONE = Cued(
    "wh|how |he ha|he is|he w|he us|he must|he should|they |i |we ",
    r"\b(?:who|whose|why|how to|how (?:do|can|i|you|often|many))\b"
    r"|\b(?:he|she|they|i|we) (?:ha[sd]|is|was|wrote|used|must|should)\b",
)
# In "explain how to boil an egg in three steps" the manner is the explanation's, since the topic is not writing.
_MANNER_OF_EXPLAINING = re.compile(
    r"(?:please )?(?:explain|describe|(?:tell|show|teach) (?:me|us)) (?:how|why) "
    r"(?:(?!writ|say|said|spell|us(?:e|ing) |essay|word|sentence|paragraph|poem|text)[^\s,;]{1,30} ){1,12}?"
    r"(?:(?P<amount>in )|without (?:using |saying |mentioning )(?:the |any )?)"
)
_DESCRIBES_THING = re.compile(rf"\b(?:an?|some) (?:[\w-]{{1,15}} ){{0,2}}?(?!{TEXT})[\w-]{{1,15}} $")
_ATTACHED_BAN = CuedAtEnd("no |without |any ", r"\b(?:(?:with|that has|having) no|without(?: any)?) $")
_HAS_TEXT = re.compile(rf"\ban? {gap(2)}{TEXT} {gap(3)}$")
_NAMES_TOPIC = re.compile(rf"\b(?:about|of|on) an? {gap(3)}$")
_AMOUNT = re.compile(rf"{gap(3)}{NUMBER}")
_NAMES_RESPONSE = re.compile(rf"\b(?:your|the) (?:{WHOLE} )?{RESPONSE}")

_PARTS: dict[str, Part] = {
    "sentence": "sentence",
    "line": "line",
    "paragraph": "paragraph",
    "section": "section",
    "bullet": "item",
    "point": "item",
    "item": "item",
    "step": "item",
    "snippet": "code_block",
    "block": "code_block",
}
_PART = rf"\b(?P<part>{'|'.join(_PARTS)})"
_EACH = r"\b(?:each|every)\b"
_PART_MODIFIER = any_of("one, of, the, these, those, your, single, individual, list, numbered, code, body, main")
NAMED_PART = re.compile(
    # `several` is "every second line", or "the first and last line".
    rf"\b(?=\w)(?:(?:each|every|all|per|(?P<several>every |{ORDINAL}(?:,|,? and|,? or| to) (?:the )?)??"
    rf"(?P<ordinal>{ORDINAL})) "
    rf"(?:(?:{_PART_MODIFIER}|{NUMBER}) ){{0,3}}{_PART}(?P<plural>s)?(?: points?)?"
    r"|(?<!the )(?<!\ba )(?P<numbered>paragraph|sentence|line) (?:number |#)?"
    r"(?P<number>[1-9]\d?|two|three|four|five)(?![- ](?:words?|sentences?|lines?|char\w+|to|or)\b|(?:-|,| and) ?\d))\b"
)
_ANY_EACH = Cued("each|every", _EACH)
_BARE_EACH = re.compile(
    rf"{_EACH}(?: one| of (?:them|which))?(?: ?$| (?:\w{{2,12}}ing|{MODAL}|with|of|is|has|in|at|no"
    r"|under|less|fewer|between|exactly)\b)"
)
_PLURAL_PART = re.compile(
    rf"\b(?:{_PART}s\b|(?P<list>list)\b|{NUMBER} (?:\w{{1,15}} )??(?!\w{{1,9}}(?:ous|ss)\b)\w{{2,15}}s\b)"
)
_EACH_FOLLOWS = re.compile(
    r"(?: long)? (?:(?P<bare>each(?= ?(?:$|[,;)]|and\b))|apiece)|(?:(?:in|on|for|of|to) (?:each|every)|per)\b)"
)
_PART_FOLLOWS = re.compile(
    rf"(?: long| somewhere| only| in your {RESPONSE},?"
    r"|,? \(?(?:denoted|marked|indicated) (?:by|with) (?:an? )?\S{1,12})?"
    rf" (?:(?:in|into|within|inside|on|for|of|to|under) (?:the |your |its )?)?(?:{NAMED_PART.pattern})"
)
_NEW_CLAUSE = re.compile(
    rf";|,(?! (?:and )?(?!including)\w{{2,12}}ing\b)|\b(?:and|but) (?:the|your|it|{COMMAND})\b"
    rf"|(?<!of)(?<!in) {_NAMES_RESPONSE.pattern} {MODAL}"
)
_FRONTED = re.compile(r"(?:in|for|within) (?:the |your )?")
_PIECE_OF = re.compile(
    rf"(?:{ORDINAL}|each|every) (?:sentence|line|half|(?<!first )(?<!last )word) (?:of|in) (?:the )?$"
)
_SHARED_MODAL = re.compile(rf"{MODAL} [^,;]{{1,80}} and (?:end|finish|contain|have|be)\b[^,;]{{0,40}}$")
_PIECE = any_of(
    """title, headline, heading, header, subject(?: line)?, introduction, intro, conclusion, caption, tagline, slogan,
    ending, opening, chorus, verse, stanza, greeting,
    postscript, comment, docstring, name, password, field, cell, question, option"""
)
_OF_A_PIECE = re.compile(
    rf"\b(?:{_PIECE} (?:(?:{MODAL}|of|with|that|which|is|has|under|to)\b ?"
    r"(?:(?:not|be|is|has|have|contains?) ){0,2})?"
    rf"|(?:followed by|(?:end|start|begin|conclude) with|plus) (?:(?!and {COMMAND})[^\s,;:]{{1,30}} ){{0,4}})$"
)
# After a worked solution, "your answer" is only its last step.
_FINAL_ANSWER = Cued(" answer", r"\b(?:final answer|then (?:put|give|state|write|provide) (?:your|the) answer)\b(?!\))")
_ASKS_FOR_PIECE = Cued(
    "title|line|caption|slogan|greeting|name",
    rf"(?:please )?(?:write|draft|give me|suggest|create) (?:an?|one) {gap(1)}"
    + any_of("title, headline, caption, tagline, slogan, greeting, subject line, name"),
)
_ASKS_FOR_MORE = re.compile(r"\b(?:then|also|plus|followed|explain|write|add|and (?:an?|the|its|\d))\b")
_IN_A_PIECE = re.compile(rf" (?:in|for|of) (?:the|its|your|a) {_PIECE}")


class Scope(TypedDict):
    part: Part | None
    position: int | None


WHOLE_RESPONSE = Scope(part=None, position=None)


def clause_before(instruction: Instruction, index: int) -> str:
    return _CLAUSE_BREAK.split(instruction.before(index))[-1]


def is_about_response(instruction: Instruction, index: int, clause: str) -> bool:
    """False inside an option, or inside what is said of a program to be written or of a person."""
    before = instruction.before(index)
    if not before:
        return True
    if _OPTIONAL.search(clause):
        return False
    describes_other = _DESCRIBES_PROGRAM.search(before) or (
        _DESCRIBES_SOMEONE.search(clause[-40:]) and not _is_manner(clause, instruction.after(index))
    )
    return not describes_other or bool(_NAMES_RESPONSE.search(before + instruction.after(index)))


def _is_manner(clause: str, after: str) -> bool:
    manner = _MANNER_OF_EXPLAINING.fullmatch(clause)
    return manner is not None and bool(not manner["amount"] or _AMOUNT.match(after))


def is_lacked_by_topic(instruction: Instruction, start: int, end: int) -> bool:
    """Tells "a world with no numbers" from "a poem with no numbers"."""
    ban = _ATTACHED_BAN.search(instruction.before(start))
    if ban is None or instruction.after(end).startswith((" in it", " in your")):
        return False
    owner = ban.string[: ban.start()]
    return bool(_DESCRIBES_THING.search(owner) and (_NAMES_TOPIC.search(owner) or not _HAS_TEXT.search(owner)))


def polarity(instruction: Instruction, index: int) -> Polarity:
    clause = clause_before(instruction, index)
    if not is_about_response(instruction, index, clause) or _OF_NO_PART.search(clause):
        return "unclear"
    if clause.startswith(" including ") and _BAN_WITH_EXAMPLES.search(instruction.before(index)):
        return "unclear"
    if " or " in instruction.text and not _NEGATED_VERB.search(clause):
        rest = _CLAUSE_BREAK.split(instruction.after(index).replace(", or ", " or "))[0]
        if _ALTERNATIVE.search(clause + rest):
            return "unclear"
    if not _NEGATION.search(clause) or not _NEGATION.search(clause := _DOUBLE_NEGATIVE.remove(clause)):
        return "wanted"
    if _GOVERNING_NEGATION.search(clause) or _SECOND_BAN.search(clause):
        return "banned"
    # "A song without commas in under 50 words": the negation has another object.
    return "unclear" if _NEGATED_VERB.search(clause) or clause.endswith(" or ") else "wanted"


def signed(instruction: Instruction, quantity: Quantity) -> Quantity | None:
    """The quantity with any negation before it applied."""
    return {"wanted": quantity, "banned": quantity.negated()}.get(polarity(instruction, quantity.start))


def scope(instruction: Instruction, start: int, end: int) -> Scope | None:
    """The parts that the words from `start` to `end` are about; None for a part that cannot be found by code."""
    before, after = instruction.before(start), instruction.after(end)
    if named := _PART_FOLLOWS.match(after):
        return None if is_qualified(before, after[named.end() :]) else named_scope(named[0])
    if follows := _EACH_FOLLOWS.match(after):
        return _antecedent(before) if follows["bare"] else None
    if _IN_A_PIECE.match(after) or _FINAL_ANSWER.search(before) or is_qualified(before, after):
        return None
    names_part = holds_any(before, _PARTS)
    subjects = [*_ANY_EACH.finditer(before), *(NAMED_PART.finditer(before) if names_part else ())]
    if subjects:
        subject = max(subjects, key=re.Match.span)
        since = before[subject.end() :]
        fronted = since.count(",") == 1 and _FRONTED.fullmatch(before, 0, subject.start())
        if (
            fronted
            or _SHARED_MODAL.search(since)
            or not _NEW_CLAUSE.search(since + instruction.after(start)[:12].split(",")[0])
        ):
            if subject.re.pattern == NAMED_PART.pattern:
                is_nested = is_qualified("", since) or _PIECE_OF.search(before, 0, subject.start())
                return None if is_nested else named_scope(subject[0])
            is_bare = _BARE_EACH.match(before + instruction.after(start), subject.start())
            return _antecedent(f"{instruction.earlier} {before[: subject.start()]}") if is_bare else None
    if follows_qualifier(before, instruction.after(start)) and not _ASKS_FOR_PIECE.match(instruction.earlier):
        return None
    return None if _OF_A_PIECE.search(before[-60:]) and not asks_only_for_piece(instruction) else WHOLE_RESPONSE


def asks_only_for_piece(instruction: Instruction) -> bool:
    """The slogan of "write a slogan" is the whole response."""
    asks = not instruction.earlier and _ASKS_FOR_PIECE.match(instruction.text)
    return bool(asks) and not _ASKS_FOR_MORE.search(instruction.text + " " + instruction.later, 1)


def named_scope(text: str) -> Scope | None:
    """The scope that "each line" or "the second paragraph" names."""
    named = NAMED_PART.search(text)
    if named is None or named["several"] or (named["ordinal"] and named["plural"]):
        return None
    if named["number"]:
        return Scope(part=_PARTS[named["numbered"]], position=number_value(named["number"]))
    return Scope(part=_PARTS[named["part"]], position=position_of(named["ordinal"]) if named["ordinal"] else None)


def _antecedent(text: str) -> Scope | None:
    """What a bare "each" refers to: the last things listed."""
    mentions = list(_PLURAL_PART.finditer(text))
    if not mentions:
        return None
    noun = mentions[-1][0].split()[-1]
    part = "item" if noun in ("list", "bullets") else _PARTS.get(noun.removesuffix("s"))
    return Scope(part=part, position=None) if part else None
