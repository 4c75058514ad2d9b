"""The default strategy. Each step takes the best skill so far, and returns it or one that beat it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from skillforge.common.concurrency import all_of
from skillforge.evolution.authoring.author import Author
from skillforge.evolution.authoring.examples import ExamplePool, explained
from skillforge.evolution.authoring.guards import Guard
from skillforge.evolution.budget import OverBudgetError
from skillforge.evolution.fitting.readout import ReadoutFitter
from skillforge.evolution.search.candidate import Candidate, Part
from skillforge.evolution.search.checks import CheckPool
from skillforge.evolution.search.evaluator import CandidateEvaluator
from skillforge.evolution.search.workflows import in_place_of, with_principles, with_questions, with_workflow

_CASES_FOR_CHECKERS = 24
_CHECKER_ROUNDS = 2
_PATIENCE = 3
_MOST_ROUNDS = 20
# Of the calls for trying text, the first race may take this share.
_FIRST_RACE = 0.6
BUDGET_SPENT = "the budget is spent"


@dataclass(frozen=True)
class InitialPopulation:
    """What exists before the author writes anything."""

    # The skill to carry on from, or else the plain judge as a skill. It stays unless it is beaten.
    incumbent: Candidate
    rivals: Sequence[Candidate]
    # Registered skills' checks in code.
    checks: Sequence[Part]
    default: Candidate


@dataclass
class SkillSearch:
    evaluator: CandidateEvaluator
    author: Author | None
    guard: Guard
    fitter: ReadoutFitter
    rounds: int | None
    pool: ExamplePool = field(default_factory=lambda: ExamplePool([]))
    # Why no more text was tried.
    stopped: str | None = None
    _rounds_without_gain: int = 0

    async def run(self, population: InitialPopulation) -> Candidate:
        best, round_number = population.incumbent, 0
        try:
            await self.explain_labels()
            best = await self.add_checks(best, population)
            best = await self.race_workflows(best, population)
            while challengers := await self.propose_revisions(best, round_number := round_number + 1):
                best = await self.race_revisions(best, challengers)
            authored = self.author is not None and self.author.origin in best.origins.values()
            return await self.fitter.fit(best, authored=authored)
        except OverBudgetError:
            self.stopped = BUDGET_SPENT
            return best

    async def explain_labels(self) -> None:
        if self.author:
            self.evaluator.progress.begin("preparing cases")
            self.pool = await explained(self.evaluator.shown, self.author, self.evaluator.budget.free // 2)

    async def add_checks(self, best: Candidate, population: InitialPopulation) -> Candidate:
        evaluator, author = self.evaluator, self.author
        checks = CheckPool(evaluator, self.guard, best)
        evaluator.progress.begin("trying verifiers", len(checks.cases))
        await checks.consider(population.checks, len(evaluator.train))
        for attempt in range(_CHECKER_ROUNDS if author and author.plan.thorough else 0):
            examples = self.pool.examples()[:_CASES_FOR_CHECKERS]
            if attempt or checks.chosen:
                examples = self.pool.feedback(await checks.judgments(evaluator.shown), _CASES_FOR_CHECKERS)
            if not (author and examples and evaluator.budget.free > 1):
                break
            tried = len(evaluator.candidates)
            await checks.consider(await author.propose_checkers(checks.in_use, examples), evaluator.length)
            for candidate in evaluator.candidates[tried:]:
                author.note(f"the checker {candidate.skill.criteria[0].id}", candidate.fate)
        # With no judge, the stand-in's question was never tried and is nobody's choice.
        return evaluator.reserve_for(checks.added(alone=best is population.default and not evaluator.judged))

    async def race_workflows(self, best: Candidate, population: InitialPopulation) -> Candidate:
        evaluator, default = self.evaluator, population.default
        if not evaluator.judged:
            return best
        evaluator.progress.begin("racing workflows")
        rivals = [in_place_of(best, rival) for rival in population.rivals]
        if population.incumbent is not default:
            rivals.append(with_workflow(best, "", default.parts, "the default"))
        drafts = await self._draft_workflows(best) if self._can_try(best) else []
        allowance = self.fitter.spare(best) * (_FIRST_RACE if drafts and self.rounds != 0 else 1)
        return await self._race(best, drafts, allowance, rivals)

    async def propose_revisions(self, best: Candidate, round_number: int) -> list[Candidate]:
        """New principles and questions, from the shown cases that `best` gets wrong. None when it is time to stop."""
        evaluator, author = self.evaluator, self.author
        self.stopped = self._reason_to_stop(best, round_number)
        if self.stopped or not author:
            return []
        evaluator.progress.begin("revising the best")
        shown = evaluator.shown[: self._affordable_feedback(best)]
        examples = self.pool.feedback(await evaluator.judge(best.skill, shown), author.plan.cases_a_request)
        if not examples:
            self.stopped = "the judge gets every case right that the author may see"
            return []
        principles = await author.write_principles(best.skill, examples, round_number)
        questions = await author.propose_criteria(best.skill, examples, round_number) if author.plan.thorough else []
        challengers = [with_questions(best, questions), with_principles(best, principles, author.origin)]
        if not any(challengers):
            self.stopped = "the author proposed nothing more"
        return [challenger for challenger in challengers if challenger]

    async def race_revisions(self, best: Candidate, challengers: list[Candidate]) -> Candidate:
        winner = await self._race(best, challengers, self.fitter.spare(best))
        self._rounds_without_gain = self._rounds_without_gain + 1 if winner is best else 0
        if not any(challenger.judgments for challenger in challengers):
            self._rounds_without_gain = _PATIENCE + 1  # they could not be paid for, and nor could the next
        return winner

    async def _draft_workflows(self, best: Candidate) -> list[Candidate]:
        assert self.author
        author, examples = self.author, self.pool.examples()
        size, count = author.plan.cases_a_request, author.plan.drafts
        # Each draft starts at another case, and goes round if there are few.
        starts = [number * len(examples) // count for number in range(count)]
        batches = [(examples[start:] + examples[:start])[:size] for start in starts]
        drafts = await all_of(author.draft(batch, number) for number, batch in enumerate(batches))
        return [with_workflow(best, d.procedure, author.parts_of(d.criteria), author.origin) for d in drafts if d]

    async def _race(
        self, best: Candidate, proposals: list[Candidate], allowance: float, rivals: Sequence[Candidate] = ()
    ) -> Candidate:
        winner = await self.evaluator.keep_best(best, [*proposals[:1], *rivals, *proposals[1:]], allowance)
        for proposal in proposals if self.author else ():
            assert self.author
            self.author.note(proposal.text_added_to(best), proposal.fate)
        return winner

    def _reason_to_stop(self, best: Candidate, round_number: int) -> str | None:
        if not (self.author and self.evaluator.judged):
            return (
                "there is no author to write more" if self.evaluator.judged else "there is no judge to read more text"
            )
        if self._rounds_without_gain > _PATIENCE or not self._can_try(best):
            return "what is left of the budget cannot pay for another race and the final fit"
        if self._rounds_without_gain == _PATIENCE:
            return f"{_PATIENCE} rounds in a row brought no gain"
        most = self.rounds if self.rounds is not None else _MOST_ROUNDS if self.author.plan.thorough else 1
        return f"the limit on rounds, {most}, was reached" if round_number > most else None

    def _smallest_trial(self, best: Candidate) -> float:
        return self.evaluator.cost(Candidate(best.skill, "", {}), self.evaluator.fewest_cases)

    def _can_try(self, best: Candidate) -> bool:
        unmet = self.evaluator.cost(best, self.evaluator.fewest_cases)
        return self.author is not None and self.fitter.spare(best) > unmet + 1.5 * self._smallest_trial(best)

    def _affordable_feedback(self, best: Candidate) -> int:
        a_case = self._smallest_trial(best) / self.evaluator.fewest_cases
        return int(self.fitter.spare(best) / 3 / a_case) if a_case else len(self.evaluator.shown)
