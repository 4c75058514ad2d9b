"""A note to the judge earns nothing: what a model says of a response is capped by what it says without the note."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from skillforge.judge.notes import without_notes
from skillforge.judge.state import JudgeState, StepResult, tracing
from skillforge.types import Evidence, Step
from skillforge.verifiers import verifier_for


async def despite_notes(judge: Callable[[JudgeState], Awaitable[StepResult]], state: JudgeState) -> StepResult:
    whole = await judge(state)
    opinions = _opinions(state, {item.criterion for item in whole.evidence})
    if not opinions or (plain := without_notes(state.sample)).responses == state.sample.responses:
        return whole
    with tracing() as steps:
        steps += [*whole.steps, Step(kind="ask", summary="judging again without the notes to the judge")]
        again = await judge(replace(state, sample=plain))
    found = {(item.response, item.criterion): item for item in again.evidence if item.criterion in opinions}

    def settled(item: Evidence) -> Evidence:
        if not (other := found.get((item.response, item.criterion))):
            return item
        if plain.responses[item.response] == state.sample.responses[item.response]:
            return other  # a note may have run its rivals down
        # The lower, so that a note hides nothing either.
        lower = min(item, other, key=lambda each: each.assessment)
        flag = f"has a note to the judge: {item.assessment:.2f} with it, {other.assessment:.2f} without"
        return lower.model_copy(update={"flags": (*lower.flags, flag)})

    return StepResult([*map(settled, whole.evidence)], [*steps, *again.steps], whole.position_wins)


def _opinions(state: JudgeState, answered: set[str]) -> set[str]:
    """The criteria that a model had a say in. Heads are left to the penalty that is learned with them."""
    services = state.services
    if not (services.model or services.reward):
        return set()
    verifiers = {c.id: verifier_for(c, state.skill) for c in state.skill.criteria if c.id in answered and not c.head}
    return {name for name, verifier in verifiers.items() if not verifier or verifier.estimated_calls(1, services)}
