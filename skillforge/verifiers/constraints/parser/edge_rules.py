"""Rules for openings, endings and postscripts."""

import re
from collections.abc import Iterator

from ..checks import Check
from ..checks.base import LONGEST_PHRASE
from ..checks.edges import NUMBER_SLOT, EndsWith, Initial, OpeningQuestion, Postscript, StartsWith
from ..checks.phrases import Keyword
from ..text.words import split_words
from .context import WHOLE_RESPONSE, Scope, clause_before, named_scope, polarity, scope
from .grammar import COMMAND, EXAMPLE, HASHTAG, MODAL, QUOTE, QUOTE_LIST, RESPONSE, TEXT, WHOLE, WORK, any_of, gap
from .instructions import Instruction
from .patterns import Cued
from .places import ORDINAL, PIECE, is_excepted, position_of
from .quantities import NUMBER, find_quantities

_OPEN = any_of("start(?:s|ing)?, begin(?:s|ning)?, open(?:s|ing)?, prefix(?:ed)?")
_CLOSE = any_of("end(?:s|ing)?, finish(?:es|ing)?, clos(?:e|es|ing), conclud(?:e|es|ing)")
_OBJECT = rf"(?:it |(?:your|the) (?:{WHOLE} )?{WORK} |(?:each|every|all|the|your|this) {gap(3)}\w{{1,12}} )"
_DEFINITE_OBJECT = re.compile(
    rf"(?:your|the|this) (?!{gap(2)}(?:{ORDINAL}|{PIECE}|of\b)){gap(2)}(?:{WORK}|(?P<other>\w+)) "
)
_EDGE = re.compile(
    rf"\b(?:(?P<opens>{_OPEN})(?P<both> and {_CLOSE})?|{_CLOSE}) (?P<object>{_OBJECT})?(?:exactly |off )?"
    r"(?:with|by|in|on(?= a| the (?:word|phrase|line)))\b:? ?"
)
_STATED_EDGE = Cued(
    "first|last|final|very end",
    rf"\b(?<!to[ -])(?<!d[ -](?=last))(?<!y-)(?<!of the )(?<!in the )"
    rf"(?:(?P<opens>first)|last|final|very end)(?: (?:words?|sentence|line|phrase))? "
    rf"(?:(?:of|in) (?P<object>{_OBJECT}))?"
    rf"(?:{MODAL} (?:be|read))(?: exactly)?(?: like)?(?: this)?:? ?",
)
_FILLER = any_of(
    """the, this, a, an, these, following, exact, exactly, specific, same, words?, phrases?, sentence, question, text,
    line, keyword, one, of, either, from, list, saying, header, heading, label, labell?ed, titled, formatted, as, in,
    using, format, statement, string"""
)
_QUOTED_EDGE = re.compile(rf"(?:{_FILLER}[:,]? ){{0,8}}(?P<options>{QUOTE_LIST})")
_BARE_WORD = re.compile(r"(?:the )?word (?P<word>[^\W_]{1,30})(?=$|[,;)]| and\b)")
_BARE_PHRASE = re.compile(
    rf"(?:{_FILLER} ){{0,4}}(?:phrase|sentence|question|words|line|this|exactly)(?: of)?:|(?<=:)$"
)
# With no colon either, only "exact", "phrase" or a capital letter shows that the phrase itself follows.
_UNMARKED_PHRASE = re.compile(
    r"(?:the|this|these) (?:(?:exact (?:sentence|words)|(?:exact )?phrase) "
    r"(?!(?:that|which|you|from|in|of|above|below|given|used|mentioned|provided)\b)"
    r"|(?:following )?(?:phrase|sentence|question|words|line) (?=[A-Z]))"
)
_GOES_ON = re.compile(rf"(?i)(?:[,;]| and| but) (?:then |also )?{COMMAND}(?! you\b)|\(")
_NOTHING_FOLLOWS = re.compile(
    r"No (?:other|additional|more|further|words?)|Nothing|Do not|Don't|Make sure|(?:Use|Include|Avoid|Your response) "
)
_LONGEST_BARE_PHRASE = 120
_INITIAL = re.compile(r"an? (?:(?P<capital>capital(?:i[sz]ed)?|upper-?case)|number|numeral|digit)\b(?! of)")
_MARKS = {"period": ".", "full stop": ".", "question mark": "?", "exclamation": "!", "hyphen": "-", "dash": "-"}
_MARK = re.compile(rf"an? ({'|'.join(_MARKS)})\b(?! or)")
_WHOLE_SUBJECT = re.compile(
    rf"(?:^ ?|{WORK} |\b(?:it|you|please|to|also|always|then) |: )(?:{MODAL} )?(?:also |always )?$"
)
# "Write a poem about rain that ends with": the clause is about the poem, unless the topic is itself a word.
_REQUESTED_TEXT = Cued(
    " a | an | one ",
    rf"\b(?:write|compose|draft|create|craft|generate|give me|need|want)(?: me| us)? (?:an?|one) {gap(3)}{TEXT}"
    r"(?: (?:about|on|for|to|of|in)(?: (?!(?:word|name|phrase|number|letter)s?\b)[^\s,;:]{1,30}){1,6}?)?"
    r"(?:, [^,;:]{1,40})?,? (?P<relative>(?:that|which) )?$",
)
# In "list the planets, starting with" it is the planets that start so.
_OTHER_SUBJECT = re.compile(
    rf"\b(?:each|every|list|name|count|rank|order|sort|include|add|post-?script|title|head(?:ing|er)|section|subject)s?\b"
    rf"|(?:{NUMBER}|\b(?:the|all|some)) {gap(1)}(?!words|sentences)\w{{2,15}}s\b"
)
_WRITES = re.compile(any_of("write, compose, draft, explain, describe, tell, summari[sz]e, answer, reply, respond"))
_ALL_PARTS = Cued(
    "bullet|line|sentence|paragraph|section",
    rf"\b(?:as|in|into|write) (?:{NUMBER} )?(?P<part>bullet|line|sentence|paragraph|section)"
    r"(?: point)?s,? (?:that |all )?$",
)
_ASKS_FOR_ONE = re.compile(
    r"(?:please )?(?:write|compose|draft|create|give me) (?:an?|one)(?: (?!with\b)[\w-]{1,20}){1,3}"
)
_NESTED = re.compile(r"(?:sentence|line|item|bullet)s? (?:of|in) (?!(?:your|the) \w+ $)")
_COORDINATED = re.compile(rf"{gap(6)}(?:[^\s,;:]{{1,30}}, )?(?:and|but|(?:and )?then) ")
_QUESTION = re.compile(
    rf"(?:(?:asking|posing) {gap(2)})?(?:an?|one) (?:[\w-]{{1,20}} ){{0,2}}?question\b(?! (?:mark|and answer|or)\b|:)"
)
_LETTER = re.compile(rf"the letter (?P<letter>{QUOTE}|[^\W\d_])(?=$|[,;)]| and (?!{QUOTE}|\w\b))")
_HASHTAG = re.compile(rf"(?:the hashtag )?(?P<tag>{HASHTAG})(?=$|[,;)])")
_NUMBER_PLACEHOLDER = re.compile(r"(?i)\{(?:i|n|x|\w{0,12}number|num|index)\}|(?<= )X\b")
_OTHER_PLACEHOLDER = re.compile(rf"(?!{re.escape(NUMBER_SLOT)})[{{\[<]\w|\.\.\.|…")
_OPEN_ENDED = re.compile(rf",? ?\(?(?:etc|and so on|{EXAMPLE}|or (?:similar|something|an?)\b)")
_FOR_ONE_PART = re.compile(r" for the (?:first|1st)\b")
_FIRST_NUMBER = re.compile(r"\b1\b(?![.,]\d)")

_NTH = rf"(?:the|its|your) (?P<ordinal>{ORDINAL}) word(?: (?:of|in) (?:it|(?:your|the) {gap(1)}{WORK}))?"
_ONE_WORD = rf"(?:(?:the )?(?:key)?word )?(?P<word>{QUOTE}|(?<=word )\w{{1,30}})"
_NTH_WORDS = (
    re.compile(rf"{_NTH}(?: (?:{MODAL} be|is|be|to be))?(?: exactly)?:? {_ONE_WORD}(?=$|[,;)]| and\b)"),
    re.compile(rf"{_ONE_WORD} (?:as|is|{MODAL} be) {_NTH}(?=$|[,;)]| and\b)"),
)

_POSTSCRIPT = Cued(
    "post|p.s|ps",
    r"\bpost[- ]?script\b(?! (?:file|language|printer|code|font))|\bp\.(?:p\.){0,2}s\b"
    r"|\bp?ps(?=$|[:,]| (?:at|line|note|to)\b)",
)
_QUOTE = re.compile(QUOTE)
_MARKER = re.compile(r"\bP\. ?(?:P\. ?){0,2}S\b|\bP{1,3}S\b")
_OPENS_RESPONSE = re.compile(rf"(?:^|, |{RESPONSE} {MODAL} )(?:start|begin|open) {gap(3)}with $")
_ASKS_FOR_POSTSCRIPT = re.compile(
    rf"\b(?:add|includ|with|contain|ha[sv]|end|put|append|writ|be|use|need|want|and)\w{{0,3}} {gap(4)}$"
)


def edges(instruction: Instruction) -> Iterator[Check]:
    text = instruction.text
    where: Scope | None = None
    previous_end = 0
    for match in (*_EDGE.finditer(text), *_STATED_EDGE.finditer(text)):
        # In "starts with X and ends with Y", the second verb shares the subject of the first.
        is_coordinated = (
            previous_end and not match["object"] and _COORDINATED.fullmatch(text, previous_end, match.start())
        )
        where = where if is_coordinated else _subject(instruction, match)
        previous_end = match.end()
        quoted = _QUOTED_EDGE.match(text, match.end())
        has_exception = quoted and is_excepted("", instruction.after(quoted.end()))
        if where is None or has_exception or polarity(instruction, match.start()) != "wanted":
            continue
        if match["opens"]:
            yield from _opening(instruction, match, where)
        if not match["opens"] or match.groupdict().get("both"):
            asks_question = _QUESTION.match(text, match.end())
            if options := _options(instruction, match.end()) or (("?",) if asks_question else ()):
                yield EndsWith(options=options, **where)


def nth_word(instruction: Instruction) -> Iterator[Check]:
    """As in 'the second word should be "wind"'."""
    for match in (match for pattern in _NTH_WORDS for match in pattern.finditer(instruction.text)):
        word = ("".join(instruction.prompt.quotes(match["word"])) or match["word"]).rstrip(".,")
        is_whole = scope(instruction, match.start(), match.end()) == WHOLE_RESPONSE
        position = position_of(match["ordinal"])
        if len(split_words(word)) == 1 and is_whole and polarity(instruction, match.start()) == "wanted":
            if abs(position) > 1:
                yield Keyword(text=word, minimum=1, part="word", position=position)
            elif not _STATED_EDGE.search(match[0]):
                yield (StartsWith if position == 1 else EndsWith)(options=(word,))


def _opening(instruction: Instruction, match: re.Match[str], where: Scope) -> Iterator[Check]:
    text, index = instruction.text, match.end()
    if initial := _INITIAL.match(text, index):
        yield Initial(character="capital" if initial["capital"] else "digit", **where)
    elif _QUESTION.match(text, index):
        yield OpeningQuestion(**where)
    elif named := _LETTER.match(text, index):
        letter = "".join(instruction.prompt.quotes(named[0])).lower() or named["letter"]
        if len(letter) == 1 and letter.isalpha():
            yield Initial(character=letter, **where)
    elif openings := tuple(filter(None, map(_literal_opening, _options(instruction, index)))):
        yield from _openings(instruction, match, openings, where)


def _openings(
    instruction: Instruction, match: re.Match[str], options: tuple[str, ...], where: Scope
) -> Iterator[Check]:
    """Openings joined by "and" are taken in turn, if there is one for each part; otherwise any will do."""
    listing = _QUOTED_EDGE.match(instruction.text, match.end())
    is_sequence = listing and " and " in listing["options"] and "list" not in listing[0] and "one of" not in listing[0]
    amounts = find_quantities(instruction.before(match.start())) if is_sequence else ()
    if where["part"] and not where["position"] and amounts and amounts[-1].maximum == len(options):
        for position, option in enumerate(options, start=1):
            yield StartsWith(options=(option,), part=where["part"], position=position)
    elif where["part"] and not where["position"] and len(options) == 1:
        # Said of every part, "Step 1:" shows only how the first one starts.
        yield StartsWith(options=(_FIRST_NUMBER.sub(NUMBER_SLOT, options[0])[:LONGEST_PHRASE],), **where)
    else:
        yield StartsWith(options=options, **where)


def _subject(instruction: Instruction, match: re.Match[str]) -> Scope | None:
    """What is to start or end so. "Words that start with ..." is no constraint on the response."""
    target = match["object"]
    if target and (named := named_scope(target)):
        return None if _NESTED.search(target) else named
    if target and not _is_response(instruction, target):
        return None
    where = scope(instruction, match.start(), match.start())
    if where != WHOLE_RESPONSE or target or match.re.pattern != _EDGE.pattern:
        return where
    before, verb = instruction.before(match.start()), match[0].split()[0]
    if parts := _ALL_PARTS.search(before):
        return named_scope(f"each {parts['part']}")
    requested = _REQUESTED_TEXT.search(before)
    if verb.endswith("ing"):
        is_trailing = before.endswith((", ", ", and ")) and _WRITES.search(before)
        is_whole = not _OTHER_SUBJECT.search(before) if is_trailing else bool(requested)
    else:
        is_relative = requested and requested["relative"] and verb.endswith("s")
        is_whole = bool(is_relative or _WHOLE_SUBJECT.search(clause_before(instruction, match.start())))
    return where if is_whole else None


def _is_response(instruction: Instruction, target: str) -> bool:
    """So is "the toast", once a toast was asked for."""
    if re.fullmatch(rf"it |(?:your|the) (?:{WHOLE} )?{WORK} ", target):
        return True
    named = _DEFINITE_OBJECT.fullmatch(target)
    asked = _ASKS_FOR_ONE.match(instruction.earlier) or _ASKS_FOR_ONE.match(instruction.text)
    return named is not None and (not named["other"] or bool(asked and named["other"] in asked[0].split()))


def _options(instruction: Instruction, index: int) -> tuple[str, ...]:
    text, prompt = instruction.text, instruction.prompt
    if quoted := _QUOTED_EDGE.match(text, index):
        is_partial = _OPEN_ENDED.match(text, quoted.end()) or _FOR_ONE_PART.match(text, quoted.end())
        return () if is_partial else prompt.quotes(quoted["options"])
    if word := _BARE_WORD.match(text, index):
        return (word["word"],)
    if tag := _HASHTAG.match(text, index):
        return (instruction.cased[tag.start("tag") : tag.end()],)
    if mark := _MARK.match(text, index):
        return tuple(symbol for name, symbol in _MARKS.items() if name == mark[1])
    if bare := _BARE_PHRASE.match(text, index) or _UNMARKED_PHRASE.match(instruction.cased, index):
        phrase, _, rest = instruction.cased[bare.end() :].strip().partition("\n")
        if bare[0].endswith(" ") and _GOES_ON.search(phrase):
            return ()
        if _QUOTE.search(phrase):
            return prompt.quotes(phrase[0])
        # Without quotation marks, nothing says whether a further sentence belongs to the phrase.
        is_complete = not rest or _NOTHING_FOLLOWS.match(rest)
        return (phrase,) if is_complete and 0 < len(phrase) <= _LONGEST_BARE_PHRASE else ()
    return ()


def _literal_opening(template: str) -> str:
    """The template "Section {i}: {title}" fixes only "Section", a number and the colon."""
    numbered = _NUMBER_PLACEHOLDER.sub(NUMBER_SLOT, template)
    return _OTHER_PLACEHOLDER.split(numbered)[0][:LONGEST_PHRASE].strip()


def _quoted_marker(instruction: Instruction) -> re.Match[str] | None:
    """As in 'add a note starting with "P.S."'."""
    marks, phrases = _QUOTE.finditer(instruction.text), instruction.prompt.phrases
    mark = next((mark for mark in marks if is_postscript_marker(phrases.get(mark[0], ""))), None)
    return None if mark and _OPENS_RESPONSE.search(instruction.before(mark.start())) else mark


def is_postscript_marker(text: str) -> bool:
    return _MARKER.fullmatch(text.rstrip(".:,")) is not None


def postscript(instruction: Instruction) -> Iterator[Postscript]:
    mention = _POSTSCRIPT.search(instruction.text) or _quoted_marker(instruction)
    if not mention or instruction.cased.startswith("PostScript", mention.start()):
        return
    is_asked_for = _ASKS_FOR_POSTSCRIPT.search(instruction.before(mention.start()))
    if is_asked_for and polarity(instruction, mention.start()) == "wanted":
        if marker := _MARKER.search(instruction.prompt.restore(instruction.cased[mention.start() :])):
            yield Postscript(marker=marker[0] + "." if "." in marker[0] else marker[0])
        elif not _QUOTE.search(instruction.after(mention.start())):
            yield Postscript()
