"""Rules for tables, lists, headings, code blocks and emphasis."""

import re
from collections.abc import Iterator

from ..checks.counts import Count
from ..checks.structure import CodeLanguage, PartTitle, PartTitleStyle
from ..text.units import Unit
from .context import WHOLE_RESPONSE, is_lacked_by_topic, polarity, scope
from .frequency import AT_LEAST_ONCE, times
from .grammar import ALL_CAPS, LIST_JOINER, SUB_BULLETS, USE, any_of, gap
from .instructions import Instruction
from .quantities import Bounds, find_quantities

LAYOUTS: dict[Unit, str] = {
    "numbered_item": r"numbered (?:markdown )?(?:list|format|bullet points?|steps|points)s?",
    "sub_bullet": SUB_BULLETS,
    "bullet": r"bullet(?:ed)?(?:[- ]points?)? lists?|bullet[- ]?points?|bullets",
    "table": r"tables?(?! of contents| salt| tennis)|tabular format?",
    "code_block": r"code blocks?|triple backticks",
    "heading": r"(?:sub)?head(?:ing|er)s?",
    "bold_span": r"bold(?= text| style| font)|(?<=\bin )bold(?=$|[,:]| and| using)",
    "item": r"lists",
}
_HELD_BY = {"heading": "section", "bold_span": "section", "sub_bullet": "item"}
_LAYOUT = re.compile(r"\b(?=\w)(?:" + "|".join(f"(?P<{unit}>{noun})" for unit, noun in LAYOUTS.items()) + r")\b")
_CODE_LANGUAGE = any_of(
    "python, javascript, typescript, java, sql, bash, rust, ruby, html, css, yaml, xml, php, kotlin, swift, haskell"
)
_ADJECTIVE = any_of(
    rf"{_CODE_LANGUAGE}, fenced, an?, the, markdown, separate, single, simple, clear, concise, and, short, \w+-column"
)
_ASKING_WORD = any_of("as, in, into, with, within, create, make, give(?: me)?, form of, format of, followed by")
_ASKS_FOR_LAYOUT = re.compile(rf"(?:{USE}|{_ASKING_WORD}) (?:{_ADJECTIVE} ){{0,4}}$")
_POINTS_AT_MATERIAL = re.compile(r" (?:or|above|below|i|provided|given)\b")
OTHER_TECHNOLOGY = re.compile(
    any_of("html, sql, database, latex, excel, css, http, csv, hash, periodic, word document, c\\+\\+")
)
_NOT_MARKDOWN = re.compile(rf"{OTHER_TECHNOLOGY.pattern}|\b(?:table|column)s?\b.{{0,40}}headers|\bheader files?")
_ALONE = re.compile(r"$|,? (?:only|please)\b")
_CONTINUES_LIST = re.compile(LIST_JOINER)

_ENUMERATES = re.compile(r"\b(?:lists?|name|list of|give(?: me)?|suggest|provide) $")
_PLURAL_THINGS = re.compile(rf" {gap(2)}\w{{2,15}}s\b")
_NOT_ITEMS = re.compile(r"\b(?:words|sentences|paragraphs|sections|lists|times|and)\b")
_NESTED = re.compile(r"\b(?:for each|for every|per|and \d)\b")
_HIGHLIGHTS_SOME = re.compile(
    rf"\b(?:highlight|italici[sz]e) {gap(3)}(?:sections|parts|words|phrases|keywords|points|text)\b"
)
_MARKUP = re.compile(
    rf" {gap(6)}(?:with|using|in|by) {gap(2)}(?:markdown|asterisks|italics|\*)| {gap(6)}\w{{1,12}},? like \*"
)

_MARKED_CODE = re.compile(
    rf"(?P<block>{_CODE_LANGUAGE}) code ?block|(?P<highlighted>{_CODE_LANGUAGE}) syntax highlighting"
    rf"|code ?block (?:tagged|marked|label?led)(?: as| with)? (?P<marked>{_CODE_LANGUAGE})"
)
_TITLE = r"(?:title|(?:sub)?head(?:er|ing))"
_TITLE_IN = rf"{_TITLE} {gap(2)}(?:in|within) "
_STYLED_TITLES: dict[PartTitleStyle, re.Pattern[str]] = {
    "bold": re.compile(rf"\ban? (?:bold(?:ed)? {_TITLE}|{_TITLE_IN}bold)\b"),
    "capitals": re.compile(rf"\ban? (?:all[- ]caps {_TITLE}|{_TITLE_IN}{ALL_CAPS})"),
    "square_brackets": re.compile(rf"\ban? (?:bracketed {_TITLE}|{_TITLE_IN}square brackets)"),
    "numbered": re.compile(rf"\ba numbered {_TITLE}"),
}
_TITLED_SECTIONS = re.compile(r"\bsections, each with (?:a|its own) title(?=$|,| and)")
_NUMBERED_PARTS = re.compile(r"(?<!the )\bnumbered sections\b")


def layout(instruction: Instruction) -> Iterator[Count]:
    """A table, list, heading or code block that is asked for or banned without a number of its own."""
    ban_ends = None
    for match in _LAYOUT.finditer(instruction.text):
        unit = next(unit for unit in LAYOUTS if match[unit])
        before, after = instruction.before(match.start()), instruction.after(match.end())
        is_other_technology = unit in ("table", "heading") and _NOT_MARKDOWN.search(before + match[0] + after)
        if is_other_technology or is_lacked_by_topic(instruction, match.start(), match.end()):
            continue
        continues_ban = ban_ends is not None and _CONTINUES_LIST.fullmatch(instruction.text, ban_ends, match.start())
        sign = "banned" if continues_ban else polarity(instruction, match.start())
        if sign == "banned" and scope(instruction, match.start(), match.end()) == WHOLE_RESPONSE:
            ban_ends = match.end()
            yield Count(unit=unit, maximum=0)
        elif sign == "wanted" and unit != "item" and not _POINTS_AT_MATERIAL.match(after):
            asking = _ASKS_FOR_LAYOUT.search(before[-60:]) or (not before and _ALONE.match(after) and match)
            if asking and not (unit == "table" and asking[0].endswith("the ")):
                is_list = unit in ("bullet", "numbered_item")
                listed = (_list_length(after) or _things_listed(instruction, before)) if is_list else None
                where = scope(instruction, match.start(), match.end()) if unit in _HELD_BY else None
                is_in_part = where is not None and where["part"] == _HELD_BY[unit]
                yield Count(
                    unit=unit, **(listed or AT_LEAST_ONCE), **(where if where and is_in_part else WHOLE_RESPONSE)
                )


def _list_length(after: str) -> Bounds | None:
    """As in "a numbered list of seven birds"."""
    for quantity in find_quantities(after)[:1] if after.startswith(" of ") else ():
        things = _PLURAL_THINGS.match(after, quantity.end)
        is_length = after[: quantity.start] in (" of ", " of the top ") and not _NESTED.search(after)
        if things and is_length and not _NOT_ITEMS.search(things[0]):
            return quantity.limits()
    return None


def _things_listed(instruction: Instruction, clause: str) -> Bounds | None:
    """As in "name 5 rivers in bullet points", which wants 5 bullets."""
    before = f"{instruction.earlier}. {clause}"
    for quantity in find_quantities(before):
        things = _PLURAL_THINGS.match(before, quantity.end)
        if things and _ENUMERATES.search(before[: quantity.start]) and not _NOT_ITEMS.search(things[0]):
            is_repeated = things[0].split()[-1] in clause or quantity.start > len(instruction.earlier)
            return quantity.limits() if is_repeated and not _NESTED.search(before) else None
    return None


def highlights(instruction: Instruction) -> Iterator[Count]:
    """As in "highlight some key words with asterisks"."""
    for match in _HIGHLIGHTS_SOME.finditer(instruction.text):
        markup = _MARKUP.match(instruction.text, match.end())
        if markup and not find_quantities(match[0]) and polarity(instruction, match.start()) == "wanted":
            amount = times(instruction, markup.end())
            yield Count(unit="highlight", **((amount and amount.limits()) or AT_LEAST_ONCE))


def code_language(instruction: Instruction) -> Iterator[CodeLanguage]:
    for match in _MARKED_CODE.finditer(instruction.text):
        is_asked = match["marked"] or _ASKS_FOR_LAYOUT.search(instruction.before(match.start())[-60:])
        if is_asked and polarity(instruction, match.start()) == "wanted":
            yield CodeLanguage(label=match[match.lastgroup or 0])


def part_titles(instruction: Instruction) -> Iterator[PartTitle | Count]:
    """As in "each with a heading in all caps"."""
    for style, pattern in _STYLED_TITLES.items():
        match = pattern.search(instruction.text)
        where = scope(instruction, match.start(), match.end()) if match else None
        is_titled = where is not None and where["part"] in ("section", "item")
        if match and where and is_titled and polarity(instruction, match.start()) == "wanted":
            yield PartTitle(style=style, **where)
    titled = _TITLED_SECTIONS.search(instruction.text)
    if titled and polarity(instruction, titled.start()) == "wanted":
        yield Count(unit="heading", minimum=1, part="section")
    numbered = _NUMBERED_PARTS.search(instruction.text)
    if numbered and polarity(instruction, numbered.start()) == "wanted":
        yield PartTitle(style="numbered", part="section")
