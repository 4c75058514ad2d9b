"""The rule parser: English instructions in, checks out. Where the wording leaves doubt, it makes no check."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple

from ..checks import Check
from ..text.words import tidy
from . import (
    ban_rules,
    character_rules,
    count_rules,
    edge_rules,
    form_rules,
    json_rules,
    layout_rules,
    literal_rules,
    phrase_rules,
    separator_rules,
)
from .coverage import unread
from .instructions import Instruction, read_sentences
from .reconcile import reconcile
from .repetition import repeated_request
from .templates import listed_choices, template_parts

Rule = Callable[[Instruction], Iterable[Check]]

# A rule runs only on sentences that hold one of its cues, which spares most of them most patterns.
_RULES: tuple[tuple[Rule, tuple[str, ...]], ...] = (
    (count_rules.counts, ("",)),
    (count_rules.count_limits, (" count", "number of", " limit")),
    (phrase_rules.phrases, ("",)),
    (phrase_rules.choices, ("one of", "choose", "pick", "select", " or ")),
    (phrase_rules.banned_topics, ("mention", "say")),
    (phrase_rules.banned_examples, ("such as", "like", "for example", "for instance", "e.g", "i.e", "including")),
    (phrase_rules.named_headings, ("section", "head", "column")),
    (character_rules.letters, ("letter", "character")),
    (
        character_rules.punctuation,
        ("comma", "exclamation", "question mark", "colon", "periods", "full stop", "dash", "hyphens", "apostrophes"),
    ),
    (character_rules.capital_words, ("cap", "upper", "ch words", "se words")),
    (
        edge_rules.edges,
        ("start", "begin", "open", "prefix", "end", "finish", "clos", "conclud", "first", "last", "final"),
    ),
    (edge_rules.nth_word, (" word",)),
    (edge_rules.postscript, ("",)),
    (separator_rules.separators, ("separat", "divid", "split", "between")),
    (separator_rules.labelled_sections, ("section", "mark", "label", "start", "begin", "head")),
    (form_rules.case, ("case", "capital", "caps")),
    (form_rules.language, ("in ", "into ", "use ", "using ", "only ")),
    (json_rules.json_only, ("json",)),
    (form_rules.quotation, ("quot",)),
    (form_rules.title, ("title", "headline")),
    (
        layout_rules.layout,
        ("tab", "lists", "bullet", "head", "code block", "backtick", "bold", "numbered", "sub", "nested", "indented"),
    ),
    (layout_rules.highlights, ("highlight", "italic")),
    (layout_rules.code_language, ("code block", "codeblock", "syntax")),
    (layout_rules.part_titles, ("title", "head", "numbered sections")),
    (form_rules.title_case, ("title case", "title-case", "capitali")),
    (literal_rules.tokens, ("#", "[", "hashtag", "placeholder")),
    (literal_rules.named_parts, ("sections", "columns", "head", "#")),
    (literal_rules.sign_off, ("sign",)),
    (ban_rules.bans, ("no ", "not ", "n't", "never", "without", "avoid", "refrain")),
    (ban_rules.passive_bans, ("allowed", "permitted", "forbidden", "banned", "prohibited")),
    (literal_rules.speaker_labels, ("q&a", "dialog", "conversation", "interview", "question")),
    (ban_rules.plain_style, ("prose", "plain", "paragraph form")),
)
_CUES = [(cue, rule) for rule, cues in _RULES for cue in cues]


class ParsedPrompt(NamedTuple):
    checks: tuple[Check, ...]
    unchecked: tuple[str, ...]  # the instructions, or clauses of them, that the checks do not cover
    is_complete: bool  # the checks cover every word, so there is no task besides them either


def read_constraints(prompt: str) -> ParsedPrompt:
    """The checks that a prompt asks of its response, and what they leave out. Both depend on the prompt alone."""
    prompt = tidy(prompt)
    sentences = read_sentences(prompt)
    by_sentence = [_checks_in(sentence) if sentence.role == "instruction" else [] for sentence in sentences]
    instructions = [sentence for sentence in sentences if sentence.role == "instruction"]
    own = list(chain(*by_sentence))
    repeated: list[Check] = list(repeated_request(prompt, instructions))
    laid_out: list[Check] = [*template_parts(prompt, instructions, own), *listed_choices(instructions)]
    checks, dropped = reconcile([*repeated, *own, *laid_out])
    shared = [check for check in (*repeated, *laid_out) if check not in dropped and check not in own]
    if dropped:
        by_sentence = [[check for check in found if check not in dropped] for found in by_sentence]
    return ParsedPrompt(checks, *unread(sentences, by_sentence, shared))


def parse_constraints(prompt: str) -> tuple[Check, ...]:
    return read_constraints(prompt).checks


def _checks_in(instruction: Instruction) -> list[Check]:
    text = instruction.text
    rules = {rule: None for cue, rule in _CUES if cue in text}
    return [check for rule in rules for check in rule(instruction)]
