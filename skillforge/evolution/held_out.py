"""The one look at the held-out cases, and what may honestly be said of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from skillforge.cases import Split
from skillforge.errors import RefusedError
from skillforge.evaluation import Evaluation
from skillforge.evaluation.audit import AuditResult, audit
from skillforge.evaluation.intervals import Conclusion, typical_size
from skillforge.evaluation.measures import Measure
from skillforge.evolution.authoring.guards import follows_length
from skillforge.evolution.baselines import by_length, by_words
from skillforge.evolution.budget import Budget, Progress
from skillforge.evolution.estimates import audit_calls
from skillforge.evolution.lineage import Regression
from skillforge.evolution.second_chances import SecondChances
from skillforge.judge import Runtime
from skillforge.readout import with_verdict
from skillforge.registry import HeldOut
from skillforge.registry.records import figure
from skillforge.skill import Skill
from skillforge.types import Case, Judgment, Mode, content_key

# The skills that a job carries on from, each with its own held-out cases.
OldCases = Sequence[tuple[Skill, Sequence[Case]]]
PLAIN: Mode = "plain"


@dataclass(frozen=True)
class HeldOutResult:
    held_out: HeldOut
    more_cases_needed: int | None
    plain: Sequence[Judgment]
    evolved: Sequence[Judgment]
    regressions: Sequence[Regression]


class HeldOutEvaluator:
    def __init__(self, runtime: Runtime, mode: Mode, budget: Budget, progress: Progress) -> None:
        self._runtime, self._mode, self._budget, self._progress = runtime, mode, budget, progress
        self._second_chances = SecondChances(runtime.services.model, budget.planned_calls)
        self.warnings: list[str] = []

    async def measure(self, skill: Skill, split: Split, earlier: Sequence[Skill], old_cases: OldCases) -> HeldOutResult:
        """Against the strongest of the plain judge, the `earlier` skills, length, and one verdict for all."""
        self._budget.reserve, refusals, cases = 0, self._budget.refusals, split.held_out
        self._progress.begin("measuring on held-out cases", len(cases))
        evolved = await self._evaluate(skill, cases, self._mode)
        if evolved.tally.unscored == len(cases):
            raise RefusedError(f"no held-out case could be scored: {evolved.judgments[0].reason}.")
        judges = {each.label: await self._evaluate(each, cases, self._mode) for each in earlier}
        judges |= {PLAIN: await self._evaluate(skill, cases, PLAIN)} if self._runtime.services.model else {}
        measure = evolved.measure
        outcomes = {name: judge.outcomes for name, judge in judges.items()}
        outcomes["chance" if measure.metric == "accuracy" else "constant"] = measure.constant()
        outcomes["length"] = by_length(split.train or cases, measure)
        baselines = {name: measure.of(each) for name, each in outcomes.items()}
        strongest = max(baselines, key=baselines.__getitem__)
        difference = measure.difference(evolved.outcomes, outcomes[strongest])
        self.warnings += evolved.tally.warnings
        self.warnings += [f"{name} judge: {text}" for name, judge in judges.items() for text in judge.tally.warnings]
        self.warnings += _length_explains(evolved, baselines["length"])
        held_out = HeldOut(
            cases=len(cases),
            metric=measure.metric,
            baseline=baselines[strongest],
            evolved=evolved.value,
            interval=difference.interval,
            conclusion=self._conclusion(evolved, judges, difference.conclusion),
            baseline_name=strongest,
            baselines=baselines,
            words_only=measure.of(by_words(split.train, measure)) if skill.heads and split.train else None,
            classification=evolved.classification,
            evolved_interval=measure.interval(evolved.outcomes),
            evolved_alone=await self._value_alone(skill, measure),
            length_only=baselines["length"],
            unscored=evolved.tally.unscored,
            baseline_unscored=max((judge.tally.unscored for judge in judges.values()), default=0),
            reviewed=sum(case.reviewed for case in cases),
            cluster_size=typical_size(Counter((case.group_key, case.correct) for case in cases).values()),
        )
        regressions = [found for old, its in old_cases if its and (found := await self._regression(skill, old, its))]
        if self._budget.refusals > refusals:
            self.warnings.append(
                "the budget ended during the final measurement, which is incomplete: a case that was not sent counts "
                "as wrong. Run the same command again to finish it; nothing is paid twice"
            )
        plain = judges[PLAIN].judgments if PLAIN in judges else ()
        return HeldOutResult(held_out, difference.more_cases_needed, plain, evolved.judgments, regressions)

    async def audit(self, skill: Skill, cases: Sequence[Case], most: int) -> AuditResult | None:
        """On as many of the cases as the budget still allows. None if that is none."""
        drawn = sorted(cases, key=lambda case: content_key(case.sample.request, sorted(case.sample.responses)))[:most]
        while drawn and audit_calls(self._runtime, skill, self._mode, drawn) > self._budget.free:
            drawn.pop()
        self._progress.begin("auditing", len(drawn))
        judge, refusals = partial(self._runtime.for_audit().judge, skill, mode=self._mode), self._budget.refusals
        result = await audit(judge, drawn, self._runtime.concurrency, self._progress.count_case)
        if self._runtime.services.model:
            self._runtime.services.model.stop_if_down()
        if drawn and self._budget.refusals == refusals:
            return result
        self.warnings += [f"the budget left no room for an audit. Run `skillforge audit {skill.label}`"] if most else []
        return None

    async def _regression(self, skill: Skill, earlier: Skill, cases: Sequence[Case]) -> Regression | None:
        refusals = self._budget.refusals
        before, after = [await self._evaluate(each, cases, self._mode) for each in (earlier, skill)]
        if self._budget.refusals > refusals:  # cases that were never sent would pass for a regression
            return None
        if unscored := before.tally.unscored + after.tally.unscored:
            self.warnings.append(f"{unscored} judgments were unscored in the comparison with {earlier.label}")
        difference = after.against(before)
        if (conclusion := self._conclusion(after, {earlier.label: before}, difference.conclusion)) == "worse":
            self.warnings.append(f"it is worse than {earlier.label} on that version's held-out cases")
        return Regression(
            skill=earlier.label,
            cases=len(cases),
            before=before.value,
            after=after.value,
            interval=difference.interval,
            conclusion=conclusion,
        )

    def _conclusion(self, ours: Evaluation, judges: dict[str, Evaluation], conclusion: Conclusion) -> Conclusion:
        """Failures pull a baseline down, so a gain must also hold on just the cases that it scored."""
        for name, theirs in judges.items():
            kept = [index for index, judgment in enumerate(theirs.judgments) if judgment.status == "ok"]
            if conclusion != "shown" or len(kept) == len(ours.cases):
                continue
            sides = ([side.outcomes[index] for index in kept] for side in (ours, theirs))
            if not kept or ours.measure.part(kept).difference(*sides).conclusion != "shown":
                self.warnings.append(f"the gain rests on cases that the {name} judge left unscored, so it is not shown")
                return "inconclusive"
        return conclusion

    async def _value_alone(self, skill: Skill, measure: Measure) -> float | None:
        """As a trainer uses the skill: each response with no other in sight. None if any could not be scored."""
        singles = [
            Case(id=case.id, sample=case.sample.with_responses(response))
            for case in measure.cases
            for response in case.sample.responses
        ]
        alone = await self._evaluate(skill, singles, self._mode)
        if unscored := alone.tally.unscored:
            self.warnings.append(f"{unscored} responses were unscored when judged alone, so that accuracy is left out")
            return None
        judgments = iter(alone.judgments)
        together = [_together(list(islice(judgments, len(case.sample.responses)))) for case in measure.cases]
        return measure.of(measure.outcomes(together))

    async def _evaluate(self, skill: Skill, cases: Sequence[Case], mode: Mode) -> Evaluation:
        return await self._second_chances.evaluate(self._runtime, skill, cases, mode, self._progress.count_case)


def _together(alone: Sequence[Judgment]) -> Judgment:
    """The readout's verdict on evidence that was gathered one response at a time."""
    evidence = tuple(
        item.model_copy(update={"response": index})
        for index, judgment in enumerate(alone)
        for item in judgment.evidence
    )
    return with_verdict(alone[0].model_copy(update={"evidence": evidence}), len(alone), alone[0].readout)


def _length_explains(evolved: Evaluation, by_length: float) -> list[str]:
    measure = evolved.measure
    constant = measure.of(measure.constant())
    matched = by_length >= evolved.value > constant and by_length > constant + 0.1
    if not (matched or follows_length(evolved.cases, [judgment.leaders for judgment in evolved.judgments])):
        return []
    return [
        f"length alone scores {figure(measure.metric, by_length)} on these cases, and the skill may have learnt no "
        "more. A policy could farm such a reward; add cases in which length points the other way"
    ]
