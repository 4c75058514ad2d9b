"""Finds the sentences of a prompt that instruct the writer, and sets quoted or pasted material aside."""

import re
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Literal, NamedTuple

from ..checks.base import LONGEST_PHRASE
from .grammar import COMMAND, FIRST_QUOTE, MODAL, QUOTE, RESPONSE, WHOLE, WORK, any_of, gap
from .idioms import plain_wording
from .patterns import Cued
from .quantities import NUMBER

_CONTEXT = 160
_LONGEST_SENTENCE = 1500
_MOST_READ_AT_EACH_END = 10_000  # characters of instructions; rules cost far more than finding sentences does
_LONGEST_EXAMPLE = 80
_MOST_QUOTES = 0xFFFD
_APOSTROPHE = r"(?<=\w)['\u2019](?=\w)"
_QUOTATION = re.compile(
    r"""(?=[`"“”'\u2018«「{<>])(?:"""  # the lookahead lets the search pass quickly over other characters
    r"```(?=\w{0,20}\n)((?:[^`]|`(?!``))*)```"
    r'|"""((?:[^"]|"(?!""))*)"""'
    r"|<(?i:text|document|article|passage|context|email|source|input)>([^<]*)</\w{1,10}>"
    r"|(?m:^>[ ](.*))"
    r'|“([^“”"]*"[^“”"]*"[^“”]*)”'
    r'|(?<![^\W_])["“”]([^"“”]+)["“”]'
    rf"|(?<!\w)['\u2018]((?:[^'\u2018\u2019\n]|{_APOSTROPHE})+)['\u2019](?!\w)"
    r"|«([^«»]+)»|「([^「」]+)」|(?<!`)`([^`\n]+)`|\{([^{}\n]{1,60})\})"
)
_QUOTE = re.compile(QUOTE)
_ABBREVIATION = "".join(
    rf"(?<!{word}\.)" for word in (r"\b[A-Za-z]\.[A-Za-z]", r"\bP", r"\b(?:etc|max|min)", r"\b(?:vs|[MD]r)", "approx")
)
_SENTENCE_END = re.compile(
    rf"[.!? ](?:(?:(?<=[!?])|(?<=\.){_ABBREVIATION})(?: |(?<=[a-z)]\W)(?=[A-Z][a-z]))"  # the space is often left out
    rf"|(?:(?<=P\.S\.) |(?<=P\.S ))(?=[A-Z])|(?<={QUOTE}[. ])(?=[A-Z][a-z]{{1,12}}[ ,]))"
)
_LIST_MARKER = re.compile(r"^(?:[-*•]|\d{1,2}[.)]) ")

_MATERIAL = any_of("text, passage, article, paragraphs?, sentences?, email, letter, message, story, essay, document")
_TRANSFORM = any_of(
    """summari[sz]e, summary of, translate, rewrite, rephrase, paraphrase, proofread, edit, correct, critique,
    classify, analy[sz]e, fix, improve, shorten, expand, review, read, here is, here's"""
)
_INTRODUCES_MATERIAL = re.compile(
    rf"{_TRANSFORM} {gap(2)}(?:this|these|following|my|below)\b[^:.!?\n]{{0,120}}(?<!\bwords)(?<!keywords):(?=\s)"
    rf"|^{_MATERIAL}:"
)
_INTRODUCES_RULES = re.compile(
    any_of("instructions?, rules?, requirements?, constraints?, guidelines?, format, request")
)
_NAMES_RESPONSE = re.compile(rf"\b(?:your|the) (?:{WHOLE} )?{RESPONSE}|\byour (?:{WHOLE} )?{WORK}")

_FILLER = any_of("please, also, and, but, then, first, finally, now, just, only, always, so, kindly, briefly, simply")
_TEXTUAL = any_of(
    """you, it, they, there, each, (?:key)?words?, phrases?, letters?, sentences?, paragraphs?, sections?, lines?,
    bullets?, items?, points?, titles?, commas?, marks?, length, count, characters?, language, parts?, everything"""
)
ADDRESSES_WRITER = re.compile(
    rf"(?:^|[,;:(] ?|- |\band )(?:{_FILLER} ){{0,3}}{COMMAND}"
    r"|\b(?:can|could|would|will) (?:you|we)\b|\byou(?:'re| are) (?:not|only|required|to)\b"
    r"|\b(?:i|we)(?: really| also| just)?(?: want| need| would like|'d like)\b"
    r"|\b(?:please|allowed|permitted|forbidden|prohibited|required|your|make sure)\b"
    r"|^(?:check|verify|see|it(?: is|'s) (?:important|essential|vital|crucial)) that\b"
    r"|, (?:avoiding|using|mentioning|including) the (?:key)?(?:word|phrase|letter)"
)
_MODAL = re.compile(MODAL)
_SPEAKS_OF_TEXT = re.compile(f"{_TEXTUAL}|{WORK}|{QUOTE}")
_ASKS_FOR_PROGRAM = Cued(
    "function|method|program", rf"\b(?:write|implement|create|complete) {gap(3)}(?:function|method|program)\b"
)
_SPECIFIES_PROGRAM = re.compile(any_of("returns?, inputs?, strings?, arguments?, given, prints?, arrays?"))
_FORM = any_of(
    """words?, sentences?, lines?, paragraphs?, bullets?(?: points?)?, steps, characters, prose, plain text, json,
    title case, numbered list"""
)
_FRAGMENT = re.compile(
    rf"^(?:{_FILLER} )?(?:in|within|under|max|maximum|min|minimum|at (?:least|most)|exactly|about|less|fewer|all|only"
    r"|lower ?case|upper ?case|json|length|word (?:count|limit)|keywords?|forbidden|banned|without|avoid|\d)"
    rf"|^(?:{NUMBER}(?:(?: to | or |-){NUMBER})?[- ]{gap(2)}{_FORM}|(?:\w{{1,12}} )?{_FORM})(?: long| each)?"
    r"(?:$|,| (?:only|please|tops|max|min|or (?:less|fewer|more)|at (?:least|most)|exactly))"
)
_LONGEST_FRAGMENT = 60
_ASKS_WITH_MANNER = re.compile(
    r"^(?:what|who|why|how|which|when|where)\b.{0,300}, (?:in|using|within|without|avoid|avoiding|keeping) "
)
_DESCRIBES_PARTS = re.compile(r"(?:each|every) (?:\w{1,12} )?(?:bullet|item|line|sentence|paragraph|section)\b")
_NOT_BINDING = re.compile(
    r"^(?:if|unless|in case|otherwise)\b(?! (?:possible|you can))"
    rf"|^(?:how (?:do|can|should|would|many|much)|why|should i|is it|what (?:does|happens))\b(?!.{{0,300}}{RESPONSE})"
    r"|^(?:my|our|his|her|their|he|she|they)\b.{0,60}\b(?:said|says|told|asked|wants|wrote|requires)\b"
)


class Prompt(NamedTuple):
    text: str  # with each quotation replaced by one character
    # By that character: the quotations that are short enough to be phrases, and those to be put back as written.
    phrases: Mapping[str, str]
    examples: Mapping[str, str]

    def quotes(self, fragment: str) -> tuple[str, ...]:
        """The phrases that `fragment` quotes."""
        return tuple(filter(None, map(self.phrases.get, _QUOTE.findall(fragment))))

    def restore(self, fragment: str) -> str:
        """Puts short quotations back. A long one is source text, and stays hidden."""
        if fragment.isascii():
            return fragment
        return _QUOTE.sub(lambda mark: self.examples.get(mark[0], mark[0]), fragment)


class Instruction(NamedTuple):
    text: str  # in lower case, like `earlier` and `later`
    earlier: str  # the sentence before, for "each" to refer to
    later: str  # the next few sentences, one a line, where an example often is
    cased: str  # `text`, a line break and `later`, as they were written
    prompt: Prompt
    # The rules read only the first kind. The others are kept so that what was passed over can be named.
    role: Literal["instruction", "other", "material"] = "instruction"

    def before(self, index: int) -> str:
        return self.text[index - _CONTEXT if index > _CONTEXT else 0 : index]

    def after(self, index: int) -> str:
        return self.text[index : index + _CONTEXT]


def lower(text: str) -> str:
    """Unlike `str.lower`, keeps every offset."""
    return text.encode().lower().decode()


def read_sentences(text: str) -> list[Instruction]:
    prompt = _set_quotations_aside(text)
    marked = list(_sentences(prompt.text))
    own = [sentence for sentence, is_own in marked if is_own and len(sentence) <= _LONGEST_SENTENCE]
    instructions = []
    earlier, instructs, wants_program, read = "", True, False, 0
    for written, is_own in marked:
        if not is_own or len(written) > _LONGEST_SENTENCE:
            start = written[:_LONGEST_SENTENCE]
            instructions.append(Instruction(lower(start), "", "", start, prompt, "other" if is_own else "material"))
            continue
        read += 1
        sentence = plain_wording(written)
        lowered = lower(sentence)
        is_specification = wants_program and _SPECIFIES_PROGRAM.search(lowered) and "your " not in lowered
        instructs = not is_specification and _instructs(lowered, continues_instructions=instructs)
        wants_program = wants_program or bool(_ASKS_FOR_PROGRAM.search(lowered))
        if instructs:
            later = "\n".join([following[:_CONTEXT] for following in own[read : read + 3]])
            instructions.append(Instruction(lowered, earlier, lower(later), f"{sentence}\n{later}", prompt))
        else:
            instructions.append(Instruction(lower(written), "", "", written, prompt, "other"))
        earlier = lowered[-_CONTEXT:]
    return _near_either_end(instructions) if len(text) > _MOST_READ_AT_EACH_END else instructions


def _near_either_end(instructions: list[Instruction]) -> list[Instruction]:
    offsets = [0, *accumulate(len(each.text) if each.role == "instruction" else 0 for each in instructions)]
    return [
        each._replace(role="other")
        if each.role == "instruction" and min(offset, offsets[-1] - offset) > _MOST_READ_AT_EACH_END
        else each
        for each, offset in zip(instructions, offsets, strict=False)
    ]


def _set_quotations_aside(text: str) -> Prompt:
    marks = map(chr, range(FIRST_QUOTE, FIRST_QUOTE + _MOST_QUOTES))
    phrases: dict[str, str] = {}
    examples: dict[str, str] = {}

    def replace(match: re.Match[str]) -> str:
        if (mark := next(marks, None)) is None:
            return " "
        if len(match[0]) <= LONGEST_PHRASE:
            phrases[mark] = " ".join(match[match.lastindex or 0].split())
        if len(match[0]) <= _LONGEST_EXAMPLE:
            examples[mark] = match[0]
        return mark

    masked = _QUOTATION.sub(replace, text if text.isascii() else _QUOTE.sub("", text)).replace("\u2019", "'")
    return Prompt("\n".join([" ".join(line.split()) for line in masked.split("\n")]), phrases, examples)


def _sentences(text: str) -> Iterator[tuple[str, bool]]:
    """Each, and whether it is the writer's own. Material runs from "Summarize this:" up to a closing paragraph."""
    paragraphs = [paragraph for paragraph in text.split("\n\n") if paragraph.strip()]
    material: int | None = None  # how many of its sentences have gone by
    for index, paragraph in enumerate(paragraphs, start=1):
        if material and index == len(paragraphs):
            material = None
        for sentence in _split(paragraph):
            if material is None:
                lead_in = ":" in sentence and _INTRODUCES_MATERIAL.search(lower(sentence[:_LONGEST_SENTENCE]) + " ")
                if lead_in and not _INTRODUCES_RULES.search(lead_in[0]):
                    rest = sentence[lead_in.end() :].strip()
                    if not _QUOTE.match(rest):
                        sentence, material = sentence[: lead_in.end()], int(bool(rest))
                yield sentence, True
            elif not material and _QUOTE.match(sentence):
                material = None
            elif material and _NAMES_RESPONSE.search(lower(sentence)):
                material = None
                yield sentence, True
            else:
                material += 1
                yield sentence, False


def _split(paragraph: str) -> Iterator[str]:
    for line in paragraph.split("\n"):
        for sentence in _SENTENCE_END.split(_LIST_MARKER.sub("", line)):
            if sentence := sentence.strip().removesuffix("."):
                yield sentence


def _instructs(sentence: str, *, continues_instructions: bool) -> bool:
    if continues_instructions and _DESCRIBES_PARTS.match(sentence):
        return True
    if _ASKS_WITH_MANNER.match(sentence):
        return True
    if _NOT_BINDING.match(sentence):
        return False
    if ADDRESSES_WRITER.search(sentence) or _NAMES_RESPONSE.search(sentence):
        return True
    if len(sentence) <= _LONGEST_FRAGMENT and _FRAGMENT.match(sentence):
        return True
    modal = _MODAL.search(sentence)
    if modal is None:
        return False
    # "John has to take 6 periods" states a problem, so a weak modal needs the text as its subject.
    return bool(_SPEAKS_OF_TEXT.search(sentence, 0, len(sentence) if modal[0] in ("should", "must") else modal.start()))
