"""Turns what the rules found into one consistent set of checks."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ..checks import Check
from ..checks.base import Bounded
from ..checks.counts import Count, LabelledSections, Separated
from ..checks.edges import EndsWith, Postscript, RepeatsRequest, StartsWith
from ..checks.forms import LetterCase, Title
from ..checks.json_form import Json
from ..checks.phrases import Forbidden, Keyword, OneOf
from ..checks.structure import PartTitle
from .edge_rules import is_postscript_marker

MOST_CHECKS = 200  # keeps the cost of checking a response linear in its length
# The kinds, and units of a count, that come first in a case of `_covers`. Trying every pair is slow.
_MAY_COVER = {
    *("separated", "labelled_sections", "part_title", "ends_with", "repeats_request", "one_of", "postscript"),
    *("capital_word", "numbered_item", "table_column", "table_row"),
}


class Reconciled(NamedTuple):
    checks: tuple[Check, ...]
    dropped: set[Check]  # those kept in no form: the contradictory ones, and those past the limit


def reconcile(found: list[Check]) -> Reconciled:
    groups: dict[Hashable, list[Check]] = defaultdict(list)
    for check in found:
        groups[_subject(check)].append(check)
    checks: list[Check] = []
    dropped: set[Check] = set()
    for group in groups.values():
        if len(checks) < MOST_CHECKS and (merged := _merge(group)):
            checks.append(merged)
        else:
            dropped.update(group)
    exact = [check for check in checks if (check.unit if check.kind == "count" else check.kind) in _MAY_COVER]
    return Reconciled(tuple(check for check in checks if not any(_covers(other, check) for other in exact)), dropped)


def additions(known: Sequence[Check], proposed: list[Check]) -> tuple[Check, ...]:
    """The proposals that speak of something new. Where both speak of one thing, the known check stands."""
    subjects = {_subject(check) for check in known}
    named = {word for check in known for word in _named_words(check)}
    return tuple(
        check
        for check in reconcile(proposed).checks
        if _subject(check) not in subjects
        and not any(_covers(other, check) for other in known)
        and not (isinstance(check, Forbidden | Keyword) and set() < _named_words(check) <= named)
    )


def _named_words(check: Check) -> set[str]:
    if isinstance(check, Keyword) and check.part is None:
        return {check.text.casefold()}
    return {word.casefold() for word in check.words} if isinstance(check, Forbidden) else set()


def _subject(check: Check) -> Hashable:
    """Checks with one subject speak of the same thing, and so have to agree."""
    match check.kind:
        case "count":
            return check.kind, check.unit, check.part, check.position
        case "keyword":
            return check.kind, check.text.casefold(), check.part, check.position
        case "character_count":
            return check.kind, check.character
        case "separated":
            return check.kind, check.separator
        case "starts_with" | "ends_with":
            return check.kind, check.part, check.position
        case "case" | "language" | "json":
            return check.kind
    return check


def _merge(group: list[Check]) -> Check | None:
    """Instructions that contradict each other are about different pieces of the response, so neither is kept."""
    if len(group) == 1 or len(set(group)) == 1:
        return group[0]
    if shapes := [check for check in group if isinstance(check, Json)]:
        return max(shapes, key=lambda check: len(check.describe().replace("object or array", "")))  # the most detailed
    if bounded := [check for check in group if isinstance(check, Bounded)]:
        minimum = max((check.minimum for check in bounded if check.minimum is not None), default=None)
        maximum = min((check.maximum for check in bounded if check.maximum is not None), default=None)
        if maximum is None or (minimum or 0) <= maximum:
            return group[0].model_copy(update={"minimum": minimum, "maximum": maximum})
    return None


def _covers(check: Check, other: Check) -> bool:
    """Whether `check` is the more exact reading of the words that gave `other`."""
    match check, other:
        case Separated(), Count(unit="paragraph" | "section", part=None):
            return (check.minimum, check.maximum) == (other.minimum, other.maximum)
        case LabelledSections(), Count(unit="section", part=None):
            return (check.minimum, check.maximum) == (other.minimum, other.maximum)
        case LabelledSections(), StartsWith():
            return other.part is not None and other.options[0].lstrip("# ").startswith(check.label)
        case LabelledSections(), PartTitle(style="numbered"):
            return True
        case PartTitle(style="bold"), Title(style="**title**") | Count(unit="bold_span", minimum=1, maximum=None):
            return True
        case PartTitle(style="square_brackets"), Title(style="[title]"):
            return True
        case EndsWith(part=None), Keyword(minimum=1, maximum=None, part=None):
            return other.text.startswith("#") and check.options == (other.text,)
        case Postscript(), StartsWith() | EndsWith():
            return is_postscript_marker(other.options[0])
        case Postscript(), Keyword(maximum=None):
            return is_postscript_marker(other.text)
        case RepeatsRequest(), StartsWith(part=None):
            return True
        case Count(unit="capital_word"), LetterCase():
            return check.maximum != 0 and (other.case == "upper" or bool(check.minimum))
        case OneOf(), Keyword():
            return other.text in (option.removesuffix(".") for option in check.options)
        case Count(unit="numbered_item"), Count(unit="bullet", minimum=1, maximum=None):
            return check.maximum != 0
        case Count(unit="table_column" | "table_row"), Count(unit="table", minimum=1, maximum=None):
            return bool(check.minimum)
    return False
