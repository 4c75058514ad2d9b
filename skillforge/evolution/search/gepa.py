"""`--strategy gepa`: GEPA rewrites the procedure, under the same budget, split, guards and judge runtime."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, TypeVar

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch

from skillforge.errors import SkillforgeError
from skillforge.evaluation import credit, is_decisive
from skillforge.evolution.authoring.author import Author
from skillforge.evolution.authoring.feedback import FeedbackExample
from skillforge.evolution.budget import OverBudgetError
from skillforge.evolution.search.candidate import PROCEDURE, Candidate
from skillforge.evolution.search.evaluator import CandidateEvaluator
from skillforge.skill import Skill
from skillforge.types import Case

T = TypeVar("T")

_MINIBATCH = 3
_MOST_VALIDATION_CASES = 35
# GEPA measures each accepted candidate on all its validation cases, so a budget should pay for several such passes.
_VALIDATION_PASSES = 6


async def run_gepa(
    evaluator: CandidateEvaluator, author: Author, start: Candidate, allowance: float, seed: int
) -> Candidate:
    evaluator.progress.begin("running GEPA")
    # Each step also asks the author once.
    a_case = max(evaluator.cost(start, evaluator.length) / evaluator.length, 1) + 1 / _MINIBATCH
    judgments = int(allowance / a_case)
    validation = min(_MOST_VALIDATION_CASES, evaluator.length, judgments // _VALIDATION_PASSES)
    if validation < _MINIBATCH:
        evaluator.notes.append("the budget is too small for GEPA to try anything")
        return start

    adapter: Any = _Adapter(evaluator, author, start.skill)
    result = await adapter.run(
        lambda: optimize(
            seed_candidate={PROCEDURE: start.skill.procedure},
            trainset=list(evaluator.shown),
            valset=evaluator.train[:validation],
            adapter=adapter,
            # It checks its limit between steps, and a step is two minibatches and a validation pass.
            max_metric_calls=judgments - validation - 2 * _MINIBATCH,
            reflection_minibatch_size=_MINIBATCH,
            stop_callbacks=lambda _: adapter.error is not None,
            logger=adapter,
            raise_on_exception=False,
            seed=seed,
        )
    )
    candidates = [start]
    for texts, parents in list(zip(result.candidates, result.parents, strict=True))[1:]:
        skill = start.skill.with_procedure(texts[PROCEDURE])
        child = candidates[parents[0]].child(skill, "gepa", {PROCEDURE: f"GEPA, with {author.origin}"})
        candidates.append(evaluator.record(child))
    for candidate, score in zip(candidates, result.val_aggregate_scores, strict=True):
        candidate.fate = f"GEPA scored it {score:.0%} on {validation} validation cases"
        if not adapter.error:
            await evaluator.meet(candidate, validation)  # all from the cache
    best: Candidate = candidates[result.best_idx]
    return best


class _Adapter:
    """GEPA is synchronous and runs on a thread; the judge and the author run on the event loop."""

    def __init__(self, evaluator: CandidateEvaluator, author: Author, start: Skill) -> None:
        # GEPA logs an exception and goes on. So the first one is kept here and stops it.
        self.error: Exception | None = None
        self._evaluator, self._author, self._start = evaluator, author, start
        self._loop = asyncio.get_running_loop()
        self._in_flight: set[asyncio.Task[Any]] = set()

    async def run(self, optimise: Callable[[], Any]) -> Any:
        """GEPA's results, which an end of the budget does not lose."""
        thread = self._loop.run_in_executor(None, optimise)
        try:
            await asyncio.wait([thread])
        except asyncio.CancelledError:
            # A thread cannot be cancelled, so it is starved, and waited for while the loop still serves it.
            self.error = SkillforgeError("stopped")
            for task in self._in_flight:
                task.cancel()
            await asyncio.gather(thread, return_exceptions=True)
            raise
        if self.error and (thread.exception() or not isinstance(self.error, OverBudgetError)):
            raise self.error
        return thread.result()

    def evaluate(self, batch: list[Case], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        judgments = self._wait(lambda: self._evaluator.judge(self._start.with_procedure(candidate[PROCEDURE]), batch))
        earned = list(map(credit, batch, judgments))
        examples = [
            FeedbackExample(case, judgment, share == 1 if is_decisive(case) else None)
            for case, judgment, share in zip(batch, judgments, earned, strict=True)
        ]
        return EvaluationBatch([None] * len(batch), earned, examples)

    def make_reflective_dataset(self, _: dict[str, str], evaluated: Any, components: list[str]) -> dict[str, Any]:
        return {PROCEDURE: [{"example": example} for example in evaluated.trajectories]}

    def propose_new_texts(
        self, candidate: Mapping[str, str], dataset: Mapping[str, Sequence[Any]], components: list[str]
    ) -> dict[str, str]:
        """GEPA's own prompt asks for the cases' facts to be copied, and does not say that a judge sees no labels."""
        examples, procedure = [item["example"] for item in dataset[PROCEDURE]], candidate[PROCEDURE]
        return {PROCEDURE: self._wait(lambda: self._author.rewrite(procedure, examples)) or procedure}

    def log(self, message: str) -> None:
        """The lineage is the record."""

    def _wait(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        return asyncio.run_coroutine_threadsafe(self._serve(work), self._loop).result()

    async def _serve(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """On the loop, so that nothing can start between an error and its being seen."""
        if self.error:
            raise self.error
        self._in_flight.add(task := asyncio.create_task(work()))
        try:
            return await task
        except Exception as error:
            self.error = self.error or error
            raise
        finally:
            self._in_flight.discard(task)
