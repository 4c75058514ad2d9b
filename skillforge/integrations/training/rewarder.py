"""Rollouts in, rewards out."""

from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import Field

from skillforge.cases.as_judged import as_judged, lone_ends
from skillforge.cases.materials import flattened
from skillforge.cases.missed_keys import WORDS
from skillforge.cases.reasoning import check_lone_ends
from skillforge.common.concurrency import map_in_order
from skillforge.errors import InputError
from skillforge.integrations.training.outcome import Rewarded, RolloutOutcome
from skillforge.integrations.training.policy import WINDOW, FailurePolicy
from skillforge.integrations.training.rollouts import Rollout, read_rollout
from skillforge.judge.scorer import Identity
from skillforge.skill import Skill
from skillforge.skill.format import TOOL_CHECKS
from skillforge.types import Judgment, ReasoningMode, Sample, as_run, content_key

JudgeOne = Callable[[Sample], Awaitable[Judgment]]


class ServedIdentity(Identity):
    needs: tuple[str, ...] = Field(default=(), description="A row in training must have one of these materials.")
    needs_runs: dict[str, tuple[str, ...]] = Field(
        default={}, description="By skill, the criteria that cannot judge an episode that was decoded into text."
    )


def criteria_needing_runs(skills: Sequence[Skill]) -> dict[str, tuple[str, ...]]:
    """They would find no call in decoded text, and so pass a forbidden one, or take a typed one for real."""
    return {
        skill.label: tuple(item.id for item in skill.criteria if item.reads == "run" or item.verifier in TOOL_CHECKS)
        for skill in skills
    }


@dataclass(frozen=True)
class Rewarder:
    policy: FailurePolicy
    # None where the user said nothing of the policy's reasoning.
    reasoning: ReasoningMode | None
    concurrency: int
    # A row must have one of these materials, if there are any.
    needs: tuple[str, ...] = ()
    needs_runs: dict[str, tuple[str, ...]] = field(default_factory=dict)
    named_columns: Mapping[str, str] = field(default_factory=dict)
    _lone_ends: deque[int] = field(default_factory=lambda: deque(maxlen=WINDOW))

    async def reward(self, judge: JudgeOne, rollouts: Sequence[Rollout]) -> list[Rewarded]:
        """Each response is judged alone, so no score depends on what else is in the call."""
        rows = [read_rollout(rollout, self.reasoning or "tagged", self.named_columns) for rollout in rollouts]
        samples = [row for row in rows if isinstance(row, Sample)]
        if samples and all(map(self._lacks_material, samples)) and self.policy.ever_stops:
            raise InputError(self._no_material(rollouts[0]))
        if lone := [lone_ends(sample) for sample in samples]:
            self._lone_ends.extend(lone)
            if any(lone):
                check_lone_ends(sum(self._lone_ends), len(self._lone_ends))

        is_flattened = any(rollout.is_flattened for rollout in rollouts)

        async def outcome_of(row: Sample | RolloutOutcome) -> RolloutOutcome:
            if isinstance(row, RolloutOutcome):
                return row
            if self._lacks_material(row):
                return RolloutOutcome("unscored", reason=f"the row has no {self._needed}")
            run = as_run((sample := as_judged(row)).responses[0])
            if not (run.said or run.uses):
                return RolloutOutcome("empty", reason="the response is blank, or its reasoning never ends")
            judgment = await judge(sample)
            if is_flattened:
                self._refuse_readers_of_runs(judgment)
            return RolloutOutcome.of(judgment)

        outcomes = [outcome async for outcome in map_in_order(outcome_of, rows, self.concurrency)]
        groups = [_group(rollout, row) for rollout, row in zip(rollouts, rows, strict=True)]
        return list(map(Rewarded, self.policy.rewards(outcomes, groups), outcomes))

    @property
    def _needed(self) -> str:
        return " or ".join(WORDS[material] for material in self.needs)

    def _lacks_material(self, sample: Sample) -> bool:
        return bool(self.needs) and not any(getattr(sample, material) for material in self.needs)

    def _no_material(self, rollout: Rollout) -> str:
        columns = ", ".join(list(flattened(dict(rollout.columns)))[:30]) or "none"
        return (
            f"the rows have no {self._needed}, so wrong answers would be rewarded too (their columns: {columns}). "
            f"Name the column with {self.needs[0]}_column, or for OpenRLHF send it as the label. To train without, "
            "give --reference-free; to leave such rows unscored, max_failure_rate=1."
        )

    def _refuse_readers_of_runs(self, judgment: Judgment) -> None:
        for item in judgment.evidence:
            if item.criterion in self.needs_runs.get(judgment.skill, ()):
                raise InputError(
                    f"{item.criterion} of {judgment.skill} reads a run's tool calls, but this trainer sends decoded "
                    "text, which shows none. Send each run's messages from your agent loop to /v1/score or "
                    "`Judge.score_run`."
                )


def _group(rollout: Rollout, row: Sample | RolloutOutcome) -> str:
    case = row.with_responses("") if isinstance(row, Sample) else None
    return content_key(repr(rollout.prompt), case and case.model_dump_json(exclude={"prompt"}))
