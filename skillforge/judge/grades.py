"""Written grades: their form, asking for them in one call, and how those of several orders become evidence."""

import json
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence

from skillforge.common.escaping import DATA_NOTICE, chat, defuse, fence, fence_request, unescaped
from skillforge.judge import prompts
from skillforge.judge.state import JudgeState, Order, StepResult, response_name, tracing
from skillforge.models import ChatRequest, Json
from skillforge.models.base import BadReplyError
from skillforge.models.replies import is_planted, read_json
from skillforge.models.schemas import as_typed, schema_problem, strict_object
from skillforge.skill import Criterion
from skillforge.types import Evidence, Step

# The answer for one order, and the steps that led to it. The last step is the one that gave it.
Graded = tuple[Json, list[Step]]

TOP_GRADE = 10
LONGEST_OBSERVATION = 300
# Under the limit from which llama.cpp drops a grammar, so that a small model cannot run on for ever.
_LONGEST_ANALYSIS = 1500
_MOST_FLAGS = 4

_OBSERVATION = {"type": "string", "maxLength": LONGEST_OBSERVATION}
_WHOLE_GRADE = {"type": "integer", "minimum": 0, "maximum": TOP_GRADE}
# 0.8 may be meant on a scale that ends at 1.
_ANY_GRADE = {**_WHOLE_GRADE, "type": "number", "if": {"exclusiveMinimum": 0}, "then": {"minimum": 1}}
_RUBRIC = strict_object(
    rubric={"type": "array", "items": {"type": "string", "maxLength": 160}, "minItems": 1, "maxItems": 5}
)
# Pairs quotation marks from the left, so that the text between two quotations is not taken for one.
_QUOTATION = re.compile(r'["\u201c]([^"\u201c\u201d]*)["\u201d]')
_SHORTEST_CHECKED_QUOTATION = 12
# Each quotation costs a pass over the case, and a server may ignore the schema's limit.
_CHECKED_CHARACTERS = 10 * LONGEST_OBSERVATION


def answer_schema(state: JudgeState) -> Json:
    """Names every response and criterion, so that any reply which fits can be scored. Models write in its order."""
    parts = {"analysis": {"type": "string", "maxLength": _LONGEST_ANALYSIS}, **_grades_schema(state, _WHOLE_GRADE)}
    if findings := list(dict.fromkeys(item.criterion for item in state.verified)):
        flag = strict_object(
            response={"type": "string", "enum": _names(state)},
            check={"type": "string", "enum": findings},
            reason=_OBSERVATION,
        )
        parts["flags"] = {"type": "array", "items": flag, "maxItems": _MOST_FLAGS}
    return strict_object(**parts)


def accepted_schema(state: JudgeState) -> Json:
    """Whole grades are asked for, which keeps a constrained decoder brief, but 7.5 is as clear. Only they must come."""
    return {**strict_object(analysis={}, **_grades_schema(state, _ANY_GRADE), flags={}), "required": _names(state)}


def _grades_schema(state: JudgeState, grade: Json) -> dict[str, Json]:
    graded = strict_object(observation=_OBSERVATION, grade=grade)
    return dict.fromkeys(_names(state), strict_object(**{criterion.id: graded for criterion in state.questions}))


def _names(state: JudgeState) -> list[str]:
    return [response_name(place) for place in range(len(state.sample.responses))]


def grading_instructions(state: JudgeState) -> str:
    criteria = "\n".join(f"- {criterion.id}: {_wording(criterion)}" for criterion in state.questions)
    differences = "where the responses differ" if len(state.sample.responses) > 1 else "where the response differs"
    flagging = (
        "If a check's finding is wrong, say why in `flags`, and grade by what you see. Otherwise leave `flags` empty."
    )
    return prompts.paragraphs(
        f"Criteria:\n{criteria}",
        f"Begin with `analysis`, in under 200 words: work out for yourself what is right, then say {differences}. "
        "Next, for each response and criterion, note in one sentence what you observe, quoting exactly where you "
        f"quote. Then grade it from 0 (the worst on this criterion) to {TOP_GRADE} (the best). "
        "The order and the length of the responses mean nothing.",
        flagging if state.verified else "",
    )


def answer_shape(state: JudgeState) -> str:
    """For servers that ignore the schema. An echo of its placeholders is never read as a verdict."""
    each = ", ".join(f'"{criterion.id}": {{"observation": TEXT, "grade": NUMBER}}' for criterion in state.questions)
    first, *others = _names(state)
    rest = "".join(f', "{name}": {{...the same}}' for name in others)
    flags = ', "flags": [{"response": NAME, "check": NAME, "reason": TEXT}, ...]' if state.verified else ""
    return f'{{"analysis": TEXT, "{first}": {{{each}}}{rest}{flags}}}'


def checks_shown(results: str) -> str:
    return results and f"Checks already run by code, from 0 to 1:\n{fence('result', results)}"


def untrusted_text(state: JudgeState) -> list[str]:
    """All that the case brings to the prompt, and the findings, which may quote it."""
    return [*state.sample.responses, *_case_text(state), *(item.observation for item in state.verified)]


def checked_answer(state: JudgeState, given: Json, untrusted: Sequence[str]) -> Json:
    schema = accepted_schema(state)
    answer: Json = as_typed(given, schema)
    if problem := schema_problem(answer, schema):
        raise BadReplyError(f"the final answer does not fit the schema ({problem})")
    # Each response's grades on their own: a quotation can close the analysis and go on as grades. And as they were
    # written, since "7.50" is not spelled as 7.5 is.
    if any(is_planted(each[name], untrusted) for name in _names(state) for each in (given, answer)):
        raise BadReplyError("the final answer only repeats JSON from the text under judgment or from a tool")
    return answer


async def in_every_order(state: JudgeState, grade: Callable[[JudgeState, Order], Awaitable[Graded]]) -> StepResult:
    """Averages each grade over the orders. They run in turn, so a case that cannot be judged is sent once.

    A finding that the judge flagged is among the evidence again, with the flag, and takes the place of the original.
    """
    graded: list[dict[int, Json]] = []
    position_wins = []
    flags: dict[Evidence, list[str]] = {}
    with tracing() as steps:
        for order in state.orders:
            answer, (*taken, last) = await grade(state, order)
            steps += [*taken, Step(**last.model_dump() | {"detail": _as_text(answer.get("analysis"))})]
            by_place = [answer[response_name(place)] for place in range(len(order))]
            graded.append(dict(zip(order, by_place, strict=True)))
            totals = [sum(c.weight * grades[c.id]["grade"] for c in state.questions) for grades in by_place]
            if len(order) > 1 and totals.count(max(totals)) == 1:
                position_wins.append(totals.index(max(totals)))
            for finding, reason in _flagged_findings(state, order, answer):
                flags.setdefault(finding, []).append(f"the judge disputes this finding: {reason}")
    evidence = [
        _evidence(state, index, criterion, [grades[index][criterion.id] for grades in graded])
        for index in range(len(state.sample.responses))
        for criterion in state.questions
    ]
    # The assessment stands, or a response could talk its way out of a check.
    flagged = [
        Evidence(**finding.model_dump() | {"flags": (*finding.flags, *list(dict.fromkeys(reasons))[:2])})
        for finding, reasons in flags.items()
    ]
    return StepResult([*evidence, *flagged], steps, position_wins)


async def grade_in_one_call(state: JudgeState, order: Order) -> Graded:
    system = prompts.paragraphs(
        prompts.guidance(state),
        grading_instructions(state),
        f"Reply with only this JSON: {answer_shape(state)}",
    )
    user = prompts.paragraphs(
        prompts.task(state),
        prompts.responses(state, order),
        checks_shown(prompts.verifier_results(state.verified, order)),
    )
    request, untrusted = ChatRequest(chat(system, user), answer_schema(state)), untrusted_text(state)
    keys: Json = {"properties": {key: {} for key in accepted_schema(state)["properties"]}}
    answer = await state.model.ask(
        request, lambda reply: checked_answer(state, read_json(reply, keys, untrusted), untrusted)
    )
    return answer, [Step(kind="ask", summary="graded every criterion in one call", shown=order)]


async def write_rubric(state: JudgeState) -> tuple[str, Step]:
    """The `rubric` baseline: written from the request alone, anew for each."""
    system = (
        f"List up to five things that a good response to this request must do. {DATA_NOTICE} "
        'Reply with only this JSON: {"rubric": [TEXT, ...]}'
    )
    answer = await state.model.ask_json(ChatRequest(chat(system, fence_request(state.sample)), _RUBRIC))
    rubric = "\n".join(f"- {defuse(item)}" for item in answer["rubric"])
    step = Step(kind="ask", summary="wrote a rubric for this request", detail=rubric)
    return f"A good response meets this rubric:\n{rubric}", step


def _flagged_findings(state: JudgeState, order: Order, answer: Json) -> Iterator[tuple[Evidence, str]]:
    """A flag changes no score, so one that names no finding is passed over and costs no repair."""
    findings = {(response_name(order.index(item.response)), item.criterion): item for item in state.verified}
    for flag in given if isinstance(given := answer.get("flags"), list) else ():
        if isinstance(flag, dict) and (finding := findings.get((str(flag.get("response")), str(flag.get("check"))))):
            yield finding, _as_text(flag.get("reason"))[:_CHECKED_CHARACTERS]


def _as_text(written: object) -> str:
    return written if isinstance(written, str) else json.dumps(written, ensure_ascii=False) if written else ""


def _case_text(state: JudgeState) -> list[str]:
    return [*(turn.content or "" for turn in state.sample.messages), *prompts.materials(state.sample).values()]


def _evidence(state: JudgeState, index: int, criterion: Criterion, answers: list[Json]) -> Evidence:
    observations = list(dict.fromkeys(answer["observation"] for answer in answers))
    invented = dict.fromkeys(
        quote for text in observations for quote in _invented_quotations(text, state, index, criterion)
    )
    return Evidence(
        response=index,
        criterion=criterion.id,
        source="model",
        observation=" / ".join(observations[:2]),
        assessment=sum(answer["grade"] for answer in answers) / len(answers) / TOP_GRADE,
        flags=tuple(f'quotation not in the response: "{quote}"' for quote in invented),
    )


def _invented_quotations(observation: str, state: JudgeState, index: int, criterion: Criterion) -> list[str]:
    found = _QUOTATION.findall(observation[:_CHECKED_CHARACTERS])
    quotations = [quote for quote in found if len(quote) >= _SHORTEST_CHECKED_QUOTATION]
    if not quotations:
        return []
    sample = state.sample
    compared = sample.responses if criterion.scope == "relative" else [sample.responses[index]]
    known = [_words(source) for source in (*compared, *_case_text(state))]
    return [
        quote
        for quote in quotations
        if not any(all(_words(part) in source for part in re.split(r"\.\.\.|\u2026", quote)) for source in known)
    ]


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", unescaped(text).casefold()))


def _wording(criterion: Criterion) -> str:
    if criterion.scale:
        low, high = criterion.scale
        return f"{criterion.question} (Its {low} is a grade of 0 here, and its {high} a grade of {TOP_GRADE}.)"
    good = "yes" if criterion.answer else "no"
    compare = " Compare the responses." if criterion.scope == "relative" else ""
    return f"{criterion.question} (A clear {good} earns the top grade.){compare}"
