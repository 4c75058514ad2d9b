"""The last step of any search: a head, the readout, and the margin below which `cascade` calls the agent."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from statistics import fmean

from skillforge.evaluation.measures import Measure
from skillforge.evolution.estimates import calls_for
from skillforge.evolution.fitting.heads import MOST_RESPONSES, HeadLearner, LearnedHead
from skillforge.evolution.fitting.weights import FEWEST_TO_FIT, Fit, LabelledEvidence, fit_curve, fit_readout
from skillforge.evolution.search.candidate import MOST_CRITERIA, WEIGHTS, Candidate
from skillforge.evolution.search.evaluator import CandidateEvaluator
from skillforge.evolution.search.racing import CLEAR_LEAD, lead
from skillforge.judge.teacher import has_teacher
from skillforge.readout import margin_of, with_verdict
from skillforge.skill import Criterion, Skill
from skillforge.skill.format import Calibration
from skillforge.types import Case, Evidence, Judgment, Readout, Rule

_JUST_ABOVE = 1e-6
# A reward that can be farmed is worth little, so some accuracy is given up to prevent that.
_MOST_A_PENALTY_MAY_COST = 0.1
# The option that makes a criterion stand in for its twin when there is no judge model.
_STANDS_IN = "only_without_judge"


@dataclass(frozen=True)
class ReadoutFitter:
    evaluator: CandidateEvaluator
    learner: HeadLearner | None
    # Of the calls that are left; a cascade needs the rest.
    share: float
    # `calibrate` drops no criterion, and always fits a curve.
    keeps_text: bool
    # The user's own weights stay unless a fit is clearly better.
    cautious: bool
    incumbent: Candidate

    def calls(self, candidate: Candidate, cases: int | None = None) -> float:
        train = self.evaluator.train[:cases]
        return self.evaluator.cost(candidate, len(train)) + (self.learner.calls(train) if self.learner else 0)

    def spare(self, candidate: Candidate) -> float:
        """The calls that may go on trying text. The fit keeps what it needs, up to half of those that are free."""
        free = self.evaluator.budget.free
        return free - min(self.calls(candidate), free / 2)

    async def fit(self, candidate: Candidate, *, authored: bool = False) -> Candidate:
        """What was `authored` looks too good on the cases that it was written from, so only heads learn from those."""
        evaluator = self.evaluator
        count, heads = await self._learn_heads(candidate)
        evaluator.progress.begin("fitting the readout")
        joined, judgments = candidate, await evaluator.meet(candidate, count)
        for learned in heads:
            origin = f"learned from {len(learned.out_of_fold)} training cases, on {learned.head.backbone}"
            joined = joined.with_head(learned.head, origin)
            name = joined.skill.criteria[len(joined.skill.spec.criteria) - 1].id
            judgments = [_with_evidence(j, name, learned.out_of_fold.get(n, ())) for n, j in enumerate(judgments)]
        fair = judgments[: evaluator.length] if authored else judgments
        places = [place for place, judgment in enumerate(fair) if judgment.status == "ok"]
        rows = [LabelledEvidence(evaluator.train[place], judgments[place].evidence) for place in places]
        prior = joined.skill.readout.model_copy(update={"curve": candidate.skill.curve})
        fit = self._best_fit(rows, prior, candidate, joined.skill)
        basis = "chosen by cross-validation on" if len(rows) >= FEWEST_TO_FIT else "since a fit takes more than"
        origin = f"{fit.method}, {basis} {len(rows)} training cases"
        fitted = self._with_readout(joined, fit, rows)
        if fitted.skill.readout == candidate.skill.readout:
            candidate.origins = {**candidate.origins, WEIGHTS: origin}
            return candidate
        candidate.fate = "its readout was fitted"
        reread = [_reread(case, j, fitted.skill.readout) for case, j in zip(evaluator.train, judgments, strict=False)]
        return evaluator.reserve_for(
            replace(
                fitted,
                origins={**fitted.origins, WEIGHTS: origin},
                judgments=reread,
                cross_validated=dict(zip(places, fit.cross_validated, strict=True)),
                calls_when_measured=evaluator.budget.asked,
            )
        )

    def _best_fit(self, rows: Sequence[LabelledEvidence], prior: Readout, candidate: Candidate, skill: Skill) -> Fit:
        """A new check has only beaten other checks so far. It must do no worse than the user's criteria without it."""
        # A pass mark that went with the incumbent's old text is not worth defending, and must be fitted again.
        cautious = self.cautious and not (self.incumbent.skill.curve and not prior.curve)
        fit = self._fit(rows, prior, skill, cautious)
        known, without = {part.subject for part in self.incumbent.parts}, prior
        for part in candidate.parts:
            if part.is_check and part.subject not in known:
                without = _with_rule(without, part.criterion.id, Rule(weight=0))
        if not (cautious and rows) or without == prior:
            return fit
        measure = Measure.on([row.case for row in rows])
        return max(fit, self._fit(rows, without, skill, cautious), key=lambda each: measure.of(each.cross_validated))

    async def _learn_heads(self, candidate: Candidate) -> tuple[int, list[LearnedHead]]:
        """With how many training cases the fit can pay for."""
        evaluator, allowance = self.evaluator, self.share * self.evaluator.budget.free
        if self.learner and len(candidate.parts) + 2 <= MOST_CRITERIA:
            most = bisect_right(list(accumulate(len(c.sample.responses) for c in evaluator.train)), MOST_RESPONSES)
            count = bisect_right(range(1, most + 1), allowance, key=lambda cases: self.calls(candidate, cases))
            if count < len(evaluator.train):
                limit = "its limit" if count == most else "the budget"
                evaluator.notes.append(f"the head could learn from only {count} training cases, because of {limit}")
            evaluator.progress.begin("learning a head", count)
            if count >= FEWEST_TO_FIT and (heads := await self.learner.learn(candidate.skill, evaluator.train[:count])):
                return count, heads
        return evaluator.affordable(candidate, self.share * evaluator.budget.free), []

    def _fit(self, rows: Sequence[LabelledEvidence], prior: Readout, skill: Skill, cautious: bool) -> Fit:
        """A new penalty need not raise accuracy. It stays if a model could be gamed and it does no clear harm."""
        fit = fit_readout(rows, prior, cautious=cautious)
        if self.learner and (penalty := next((n for n, h in skill.heads.items() if h.kind == "penalty"), None)):
            bare = fit_readout(rows, _with_rule(prior, penalty, Rule(force="advisory")), cautious=cautious)
            bare = bare._replace(readout=_with_rule(bare.readout, penalty, Rule(weight=0)))
            by_model = (item.id for item in skill.criteria if (item.question or item.head) and item.id != penalty)
            # Both fits, since the one without the penalty may give weight to a model where the other gives none.
            rules = [each.readout.rules[name] for name in by_model for each in (fit, bare)]
            if not any(rule.weight or rule.force == "veto" for rule in rules):
                return bare
            measure = Measure.on([row.case for row in rows])
            without, with_it = (measure.terms(each.cross_validated) for each in (bare, fit))
            if lead(without, with_it) >= CLEAR_LEAD and fmean(without) - fmean(with_it) > _MOST_A_PENALTY_MAY_COST:
                self.evaluator.notes.append(
                    "the labels favour responses that look padded or dressed up, so those are not penalised"
                )
                return bare
        enough = len(rows) >= FEWEST_TO_FIT
        if self.keeps_text and enough and (self.evaluator.measure.metric == "accuracy" or not fit.readout.curve):
            fit = fit._replace(readout=fit.readout.model_copy(update={"curve": fit_curve(rows, fit.readout)}))
        return fit

    def _with_readout(self, candidate: Candidate, fit: Fit, rows: Sequence[LabelledEvidence]) -> Candidate:
        """Unless the text is to stay, a criterion whose weight fell to 0 goes, since it no longer earns its tokens."""
        skill, rules = candidate.skill, fit.readout.rules
        weights = _in_step(skill, fit.readout, {item.criterion for row in rows for item in row.evidence})
        parts = [part.weighing(weights[part.criterion.id], rules[part.criterion.id].force) for part in candidate.parts]
        kept = [part for part in parts if self.keeps_text or not _can_go(part.criterion, skill)]
        fitted, calibration = candidate.with_parts(kept, "readout"), None
        if curve := fit.readout.curve:
            weights = {criterion.id: criterion.weight for criterion in fitted.skill.criteria}
            model = self.evaluator.runtime.model_name
            calibration = Calibration(model=model, cases=len(rows), weights=weights, curve=curve)
            fitted.origins = {
                **fitted.origins,
                "calibration": f"a logistic curve, fitted on {len(rows)} training cases",
            }
        return replace(fitted, skill=fitted.skill.with_calibration(calibration))


async def fit_cascade(evaluator: CandidateEvaluator, candidate: Candidate) -> Candidate:
    """The agent meets the closest cases first. The threshold is the lowest that gains all there is to gain."""
    if has_teacher(candidate.skill):  # its close verdicts go to its teacher, and `distill` fitted that threshold
        return candidate
    evaluator.progress.begin("fitting the cascade")
    skill, allowance = candidate.skill, evaluator.budget.free
    close = sorted(
        (margin_of(judgment.evidence, len(judgment.scores), skill.readout), index)
        for index, judgment in enumerate(candidate.judgments)
        if judgment.scores is not None
    )
    costs = accumulate(calls_for(evaluator.runtime, skill, "agent", [evaluator.train[index]]) for _, index in close)
    close = close[: bisect_right(list(costs), allowance)]
    if not close:
        evaluator.notes.append("no training case was left to fit the cascade's threshold, which keeps its value")
        return candidate
    cases = [evaluator.train[index] for _, index in close]
    measure = evaluator.measure.part(range(len(candidate.judgments)))
    outcomes = measure.outcomes(candidate.judgments)
    worth = {0.0: round(measure.of(outcomes), 9)}
    for (margin, index), case, by_agent in zip(close, cases, await evaluator.judge(skill, cases, "agent"), strict=True):
        # A head knows its training cases by heart, so its out-of-fold evidence stands on both sides.
        learned = [item for item in candidate.judgments[index].evidence if item.source == "head"]
        evidence = (*(item for item in by_agent.evidence if item.source != "head"), *learned)
        fair = _reread(case, by_agent.model_copy(update={"evidence": evidence}), skill.readout)
        outcomes[index] = measure.part([index]).outcomes([fair])[0]
        worth[round(margin + _JUST_ABOVE, 7)] = round(measure.of(outcomes), 9)
    threshold = max(worth, key=worth.__getitem__)
    readout = skill.spec.readout.model_copy(update={"cascade_below": threshold})
    origin = {"cascade threshold": f"fitted on the {len(close)} closest training cases"}
    candidate.fate = "its cascade threshold was fitted"
    fitted = candidate.child(skill.with_spec(readout=readout), "cascade", origin)
    return evaluator.record(replace(fitted, judgments=candidate.judgments, calls_when_measured=evaluator.budget.asked))


def _with_rule(readout: Readout, name: str, rule: Rule) -> Readout:
    return readout.model_copy(update={"rules": readout.rules | {name: rule}})


def _with_evidence(judgment: Judgment, head: str, assessments: Sequence[float]) -> Judgment:
    """`assessments` is empty where the backbone could not read the case."""
    if not assessments:
        return judgment.model_copy(update={"status": "unscored", "scores": None, "abstained": False})
    learned = (
        Evidence(response=index, criterion=head, source="head", observation="out of fold", assessment=value)
        for index, value in enumerate(assessments)
    )
    return judgment.model_copy(update={"evidence": (*judgment.evidence, *learned)})


def _in_step(skill: Skill, fitted: Readout, answered: set[str]) -> dict[str, float]:
    """The fitted weights. Of a criterion and its stand-in only one ever answers, and the other moves with it."""
    weights = {name: rule.weight for name, rule in fitted.rules.items()}
    for idle in (criterion for criterion in skill.criteria if criterion.id not in answered):
        for twin in skill.criteria:
            if twin.id in answered and _are_twins(idle, twin):
                weights[idle.id] = weights[twin.id] * (idle.weight / twin.weight if twin.weight else 1.0)
    return weights


def _are_twins(one: Criterion, other: Criterion) -> bool:
    names = one.options.keys() | other.options.keys()
    differing = {name for name in names if one.options.get(name) != other.options.get(name)}
    return one.verifier == other.verifier and differing == {_STANDS_IN}


def _can_go(criterion: Criterion, skill: Skill) -> bool:
    """A binding resource that stays in the bank would bring its criterion back, with a weight of 1."""
    staying = [entry.resource for entry in skill.bank.values() if entry.resource.id != criterion.script]
    binding = {
        item.id for item in [*staying, *(entry.resource for entry in skill.included)] if item.force != "advisory"
    }
    idle = (criterion.weight, criterion.force) == (0, "weighted")
    return (
        idle
        and any(item.id == criterion.id for item in skill.spec.criteria)
        and not binding & {criterion.id, criterion.script}
    )


def _reread(case: Case, judgment: Judgment, readout: Readout) -> Judgment:
    return with_verdict(judgment, len(case.sample.responses), readout) if judgment.status == "ok" else judgment
