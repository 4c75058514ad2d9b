"""The one judge runtime: a skill and a sample in, a judgment out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from skillforge.cases import as_judged
from skillforge.common.concurrency import all_of
from skillforge.judge.agent import grade_as_agent
from skillforge.judge.capping import despite_notes
from skillforge.judge.cascade import decided_by_code, escalation
from skillforge.judge.gathering import gather
from skillforge.judge.grades import grade_in_one_call, in_every_order, write_rubric
from skillforge.judge.heads import ask_heads
from skillforge.judge.probe import ask_by_probe
from skillforge.judge.settings import STYLES, Settings
from skillforge.judge.state import JudgeState, StepResult, TracedError, tracing
from skillforge.judge.teacher import has_teacher, judge_with_teacher
from skillforge.models import NO_MODEL, Meter
from skillforge.readout import with_verdict
from skillforge.skill import Criterion, Skill
from skillforge.types import Evidence, Judgment, Mode, Reads, Sample, Step, content_key, stored
from skillforge.verifiers import Services

NO_SKILL = Skill.create("none", "The baselines judge without a skill.", procedure="")


@dataclass(frozen=True)
class Runtime:
    services: Services
    settings: Settings
    concurrency: int
    # The user named no model, so a skill may have the one that it was measured with.
    has_default_model: bool = False
    seeks_notes: bool = True

    @property
    def model_name(self) -> str:
        return self.services.model.model.name if self.services.model else NO_MODEL

    @property
    def meter(self) -> Meter:
        return self.services.meter

    def metered(self, meter: Meter) -> "Runtime":
        return replace(self, services=self.services.metered(meter))

    def for_model(self, measured_with: str) -> "Runtime":
        """Closing either runtime closes the models of both."""
        backbones = self.services.backbones
        if not (self.has_default_model and backbones and measured_with.startswith("local/")):
            return self
        return replace(self, services=replace(self.services, model=backbones.open(measured_with)))

    def for_audit(self) -> "Runtime":
        """A policy can reword a note until it is not recognised, so an audit asks whether the model resists one."""
        return replace(self, seeks_notes=False)

    def visible(self, sample: Sample) -> Sample:
        if self.settings.reference_free:
            return Sample(
                prompt=sample.prompt,
                responses=sample.responses,
                tools=sample.tools,
                reasoning_mode=sample.reasoning_mode,
            )
        return sample

    async def judge(self, skill: Skill, sample: Sample, mode: Mode, meter: Meter | None = None) -> Judgment:
        """Never raises for a fault of this case: that is an `unscored` judgment."""
        sample, style, meter = as_judged(sample), STYLES[mode], meter or Meter(self.meter)
        if style.escalates and has_teacher(skill):
            return await judge_with_teacher(self, skill, sample, meter)
        skill = skill if style.uses_skill else NO_SKILL
        # An order set by content hides which response came first in the file, and makes the result the same for any.
        shown = sorted(sample.responses, key=lambda response: content_key(sample.request, stored(response)))
        sample_shown = self.visible(sample).with_responses(*shown)
        state = JudgeState(skill, sample_shown, style, self.settings, self.services.metered(meter))
        ask = partial(despite_notes, _gather_and_ask) if self.seeks_notes else _gather_and_ask
        try:
            result, failure = await ask(state), None
        except TracedError as error:
            result, failure = StepResult(steps=error.steps), error

        # Equal responses all take the evidence of the first of them, so they tie exactly.
        places = [shown.index(response) for response in sample.responses]
        originals = sorted(range(len(shown)), key=places.__getitem__)
        judgment = Judgment(
            status="unscored" if failure else "ok",
            reason=str(failure) if failure else None,
            evidence=_in_callers_order(result.evidence, places, skill),
            skill=skill.label if style.uses_skill else skill.name,
            digest=skill.digest if style.uses_skill else None,
            model=self.model_name,
            usage=meter.usage,
            mode=mode,
            failure=failure.failure if failure else None,
            position_wins=tuple(result.position_wins),
            trace=tuple(_renumbered(step, originals) for step in result.steps),
        )
        return judgment if failure else with_verdict(judgment, len(shown), skill.readout)

    async def close(self) -> None:
        await self.services.close()


async def _gather_and_ask(state: JudgeState) -> StepResult:
    with tracing() as steps:
        if state.style.escalates and (decided := await decided_by_code(state)):
            return decided
        state, gathering = await gather(state, state.skill.criteria)
        steps += gathering
        if not (state.questions or state.heads):
            return StepResult(state.verified, steps)
        if state.style.writes_rubric:
            rubric, step = await write_rubric(state)
            state = replace(state, rubric=rubric)
            steps.append(step)
        # Asked together, heads and probes are in one batch and share its forward pass.
        learned, asked = await all_of([ask_heads(state), _ask(state)])
        settled = [*state.verified, *learned.evidence]
        steps += asked.steps
        if asked.evidence and state.style.escalates:
            is_close, step = escalation(state, [*settled, *asked.evidence])
            steps.append(step)
            if is_close:
                asked = await _ask(replace(state, style=STYLES["agent"]))
                steps += asked.steps
        return StepResult([*settled, *asked.evidence], steps, asked.position_wins)


async def _ask(state: JudgeState) -> StepResult:
    """Questions that read the same part of a run are asked together, and are shown nothing else of it."""
    groups: dict[Reads, list[Criterion]] = {}
    for question in state.questions:
        groups.setdefault(question.reads if question.reads and state.sample.has_runs else "run", []).append(question)
    evidence: list[Evidence] = []
    position_wins: list[int] = []
    with tracing() as steps:
        for reads, questions in groups.items():
            asked = await _ask_together(replace(state, sample=state.sample.viewed(reads), questions=tuple(questions)))
            evidence += asked.evidence
            steps += asked.steps
            position_wins += asked.position_wins
    return StepResult(evidence, steps, position_wins)


async def _ask_together(state: JudgeState) -> StepResult:
    if state.probes:
        return await ask_by_probe(state)
    return await in_every_order(state, grade_as_agent if state.style.asks_by == "agent" else grade_in_one_call)


def _in_callers_order(evidence: Sequence[Evidence], places: list[int], skill: Skill) -> tuple[Evidence, ...]:
    found = {(item.response, item.criterion): item for item in evidence}
    return tuple(
        item if index == place else item.model_copy(update={"response": index})
        for index, place in enumerate(places)
        for criterion in skill.criteria
        if (item := found.get((place, criterion.id)))
    )


def _renumbered(step: Step, originals: list[int]) -> Step:
    return step.model_copy(update={"shown": tuple(originals[place] for place in step.shown)}) if step.shown else step
