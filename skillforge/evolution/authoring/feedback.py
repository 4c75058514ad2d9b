"""Cases and skills, written out for the author to read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from skillforge.cases import as_judged
from skillforge.common.escaping import defuse, fence
from skillforge.judge.prompts import materials
from skillforge.skill import Skill
from skillforge.types import Case, Judgment, Mode, Run, ToolCall, Turn

_MOST_RESPONSES_A_LABEL = 2
_FEWEST_TURNS, _SHORTEST_TURN = 4, 50
_MOST_REASONS, _LONGEST_REASON = 40, 240
_MARKS = {True: " (judged rightly)", False: " (judged wrongly)", None: ""}
_READS = {
    "probe": "It sees one response at a time and answers each question with its very first token, with no room to "
    "reason. So ask short, direct questions about what can be seen in the text.",
    "agent": "It may reason and use tools, then grades each question from 0 to 10.",
}


@dataclass(frozen=True)
class FeedbackExample:
    case: Case
    judgment: Judgment | None = None
    is_right: bool | None = None


def show_cases(examples: Sequence[FeedbackExample], longest: int) -> str:
    """Responses go by their labels, good ones first, so the file's order can teach nothing."""
    numbered = enumerate(examples, start=1)
    return "\n\n".join(f"Case {number}{_MARKS[item.is_right]}\n{_show(item, longest)}" for number, item in numbered)


def show_skill(skill: Skill) -> str:
    principles = [entry.text.strip() for entry in skill.bank.values() if entry.resource.type == "principle"]
    criteria = [
        f"- {item.id}: {item.question} (good: {'yes' if item.answer else 'no'})"
        if item.question
        else f"- {item.id}: checked by code, which stays as it is"
        for item in skill.criteria
    ]
    return "\n".join([skill.procedure, *principles, "Criteria:", *criteria])


def show_judge(model: str | None, mode: Mode) -> str:
    if model is None:
        return "None: only code will judge."
    return f"{model}. " + _READS.get(mode, "It notes what it sees, then grades each question from 0 to 10.")


def show_reasons(cases: Sequence[Case]) -> str:
    """The labellers' critiques without their cases, so that a rule which few cases break is still known."""
    reasons = Counter(" ".join(case.explanation.split()) for case in cases if case.explanation)
    lines = [f"- {defuse(_excerpt(text, _LONGEST_REASON))} ({n})" for text, n in reasons.most_common(_MOST_REASONS)]
    return "\n".join(["Reasons that were given for labels, and how often:", *lines]) if lines else ""


def _show(example: FeedbackExample, longest: int) -> str:
    case, sample = example.case, as_judged(example.case.sample)
    turns = [f"{turn.role}: {turn.content or ''}" for turn in sample.messages]
    lines = [fence("request", _excerpt(sample.request if len(turns) == 1 else "\n".join(turns), longest))]
    lines += [f"Tools: {defuse(_excerpt(', '.join(t.name for t in sample.tools), longest))}"] if sample.tools else []
    lines += [fence(name, _excerpt(text, longest)) for name, text in materials(sample).items()]
    for good in (True, False):
        indices = [index for index, label in enumerate(case.correct or ()) if label == good]
        for index in indices[:_MOST_RESPONSES_A_LABEL]:
            label = ("good" if good else "bad") + (f", graded {case.grades[index]:g}" if case.grades else "")
            lines.append(f"Labelled {label}: {fence('response', _shortened(sample.responses[index], longest))}")
            if example.judgment:
                lines.append(f"The judge: {_assessments(example.judgment, index, longest)}")
    if case.explanation:
        lines.append(f"Why: {defuse(_excerpt(case.explanation, longest))}")
    return "\n".join(lines)


def _assessments(judgment: Judgment, response: int, longest: int) -> str:
    notes = []
    for item in (item for item in judgment.evidence if item.response == response):
        repeats_question = judgment.mode == "probe" and item.source == "model"
        seen = "" if repeats_question else f" ({defuse(_excerpt(item.observation, longest // 12))})"
        notes.append(f"{item.criterion} {item.assessment:.2f}{seen}")
    return "; ".join(notes) or "no criterion applied"


def _shortened(response: str, longest: int) -> str:
    """A run keeps its outline: each turn is cut, and only a very long run loses turns, from its middle."""
    if not isinstance(response, Run) or len(response) <= longest:
        return _excerpt(response, longest)
    turns, most = list(response.turns), max(_FEWEST_TURNS, longest // _SHORTEST_TURN)
    if len(turns) > most:
        turns[most // 2 : -(most // 2)] = [Turn(role="system", content="[...]")]
    each = max(_SHORTEST_TURN, longest // len(turns))

    def cut(turn: Turn) -> Turn:
        calls = turn.tool_calls[:most]
        short = (ToolCall(name=c.name[:each], arguments=_excerpt(c.arguments_text, each), id=c.id) for c in calls)
        changes = {"content": _excerpt(turn.content, each), "tool_calls": tuple(short), "reasoning_content": None}
        return turn.model_copy(update=changes)

    return Run(map(cut, turns))


def _excerpt(text: str, longest: int) -> str:
    """Both ends, since instructions and conclusions often come last. Only the author reads excerpts."""
    if len(text) <= longest:
        return text
    return f"{text[: longest // 2]} [...] {text[len(text) - longest // 2 :]}"
