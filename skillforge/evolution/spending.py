"""Turning a job's limits into a budget, and saying beforehand what the run may spend."""

from dataclasses import dataclass

from skillforge.errors import InputError
from skillforge.evolution.budget import Budget
from skillforge.evolution.estimates import audit_calls, calls_for, final_calls, tokens_per_call, tokens_to_read
from skillforge.evolution.job import EvolutionJob
from skillforge.evolution.sources import Sources
from skillforge.heads.rewrites import how_many_to_rewrite
from skillforge.judge import STYLES, Runtime
from skillforge.judge.prompts import system_prompt
from skillforge.models import ModelClient, Price
from skillforge.models.local import LocalModel
from skillforge.skill import Skill
from skillforge.types import Mode

# A probe answers one question where a call answers them all, so it needs more of them.
_DEFAULT_CALLS = {"inject": 1500, "flat": 1500, "probe": 3000, "cascade": 4000, "agent": 4000}
# Those serve 30 held-out pairs. Each 30 more add this share, which pays for them and lengthens the races.
_USUAL_HELD_OUT_RESPONSES = 60
_GROWTH = 0.25
_AUTHOR_SHARE = 0.04
_AUDIT_SHARE = 0.15
_AUTHOR_TOKENS = (4000, 700)


@dataclass(frozen=True)
class Estimate:
    training_cases: int
    held_out_cases: int
    mode: Mode
    # The most that the plan asks for, those of them that measure the result, and the limit with retries and repairs.
    model_calls: int
    final_calls: int
    max_calls: int
    cost: float | None
    # With a model on this CPU and no author, roughly.
    seconds: float | None


class Spending:
    def __init__(
        self,
        job: EvolutionJob,
        runtime: Runtime,
        author: ModelClient | None,
        mode: Mode,
        start: Skill,
        sources: Sources,
    ) -> None:
        """Raises if the limits cannot pay even for measuring `start`."""
        services = runtime.services
        split, self._backbone = sources.split, sources.backbone(runtime)
        self._runtime, self._mode, self._split, self._old_cases = runtime, mode, split, sources.old_cases
        self._job, self._forerunners = job, sources.baselines(start)
        self._calls_a_model = any([services.model, services.nli, services.reward, author, self._backbone])
        self._cost_per_call = _cost_per_call(job, mode, services.model, author)
        self._least_calls = self.final_calls(start)
        planned = self._default_calls() if job.max_calls is None else job.max_calls
        # Where the user set no limit, a flaky server should not cut the plan short.
        max_calls = 2 * planned if job.max_calls is None else planned
        self.budget = Budget(planned, max_calls, job.max_cost, self._cost_per_call or 0.0, runtime.meter)
        # The flag that binds.
        self.limit = "--max-calls" if self.budget.planned_calls == planned else "--max-cost"
        if self._least_calls > self.budget.planned_calls:
            raise InputError(
                f"{self.limit} allows about {self.budget.planned_calls} calls, and the measurement on "
                f"{len(split.held_out)} held-out cases alone takes up to {self._least_calls}. "
                "Raise it, or measure on fewer cases."
            )

    def final_calls(self, skill: Skill) -> int:
        runtime, mode = self._runtime, self._mode
        rechecks = sum(calls_for(runtime, each, mode, cases) for old, cases in self._old_cases for each in (old, skill))
        held_out = self._split.held_out
        others = (each for each in self._forerunners if _asked_by(each) != _asked_by(skill))
        earlier = sum(calls_for(runtime, each, mode, held_out) for each in others)
        head_to_come = sum(len(case.sample.responses) for case in held_out) if self._backbone and not skill.heads else 0
        return final_calls(runtime, skill, mode, held_out) + rechecks + earlier + head_to_come

    def reserved_calls(self, skill: Skill) -> int:
        """For the final measurement and, as far as a small share of the plan goes, the audit."""
        final, audited = self.final_calls(skill), self._split.held_out[: self._job.audit_cases]
        audit = 0 if self._job.keeps_text else audit_calls(self._runtime, skill, self._mode, audited)
        return final + min(audit, int(_AUDIT_SHARE * max(0, self.budget.planned_calls - final)))

    def estimate(self) -> Estimate:
        """The cost and the time are rough guesses from the cases' length."""
        calls, most = (self.budget.planned_calls, self.budget.max_calls) if self._calls_a_model else (0, 0)
        cost = None if self._cost_per_call is None else calls * self._cost_per_call
        train, held_out = self._split.train, self._split.held_out
        return Estimate(len(train), len(held_out), self._mode, calls, self._least_calls, most, cost, self._seconds())

    def _seconds(self) -> float | None:
        client, job, split = self._backbone or self._runtime.services.model, self._job, self._split
        if not (client and isinstance(client.model, LocalModel)):
            return None
        cases = [*(() if job.strategy == "measure" else split.train), *split.held_out]
        tokens = tokens_to_read(cases) * (1 + len(self._forerunners))
        if not job.keeps_text:
            # The audit's eight rewrites of a case, and the head's four.
            tokens += tokens_to_read(split.held_out[: job.audit_cases], 8)
            tokens += tokens_to_read(split.train[: how_many_to_rewrite(split.train)], 3) * bool(self._backbone)
        return client.model.seconds_to_read(tokens)

    def _default_calls(self) -> int:
        measured = [*self._split.held_out, *(case for _, cases in self._old_cases for case in cases)]
        extra = max(0.0, sum(len(case.sample.responses) for case in measured) / _USUAL_HELD_OUT_RESPONSES - 1)
        return max(round(_DEFAULT_CALLS[self._mode] * (1 + _GROWTH * extra)), 2 * self._least_calls)


def _asked_by(skill: Skill) -> object:
    """Skills that agree in this send the same requests, which the cache then answers."""
    return system_prompt(skill, STYLES["probe"]), [item.question for item in skill.criteria if item.question]


def _cost_per_call(
    job: EvolutionJob, mode: Mode, judge: ModelClient | None, author: ModelClient | None
) -> float | None:
    unpriced = [client.model.name for client in (judge, author) if client and client.model.price is None]
    if unpriced and job.max_cost is not None:
        raise InputError(f"--max-cost needs the price of {unpriced[0]}. Give it with --price or --author-price.")
    if unpriced:
        return None
    judging, writing = ((client and client.model.price) or Price() for client in (judge, author))
    share = _AUTHOR_SHARE if judge else 1.0
    return judging.of(*tokens_per_call(job.cases, mode)) + share * writing.of(*_AUTHOR_TOKENS)
