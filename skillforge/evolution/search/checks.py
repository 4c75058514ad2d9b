"""Choosing the checks that code makes. Most cost no calls, so each is tried on many more cases than a workflow."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Literal, get_args, get_origin

import numpy as np

from skillforge.errors import SandboxUnavailableError
from skillforge.evolution.authoring.guards import Guard
from skillforge.evolution.estimates import calls_for
from skillforge.evolution.fitting.weights import LabelledEvidence, outcomes_under
from skillforge.evolution.search.candidate import MOST_CRITERIA, Candidate, Part
from skillforge.evolution.search.evaluator import CandidateEvaluator
from skillforge.evolution.search.racing import lead
from skillforge.readout import VETO_BELOW
from skillforge.skill import Criterion, Skill
from skillforge.skill.format import TOOL_CHECKS, slug
from skillforge.types import Case, Evidence, Judgment, Readout, Rule
from skillforge.verifiers import make_verifier, verifier_for

OPT_IN_SIGNALS = ("length", "likelihood")

# Standard errors by which a check must improve on those in use. Many are tried, so one is too few.
_LEAD_TO_JOIN = 1.5
_LEAD_TO_PAY_FOR_REFUSING = 3.0
_MOST_UNSCORED = 0.05
# Dozens of checks are tried, and a script takes some milliseconds a response.
_MOST_CASES = 500
_MOST_VARIANTS = 16
_NAME_TOOLS = ("tool-required", "tool-forbidden", "tool-order")
_BLANK = Candidate.of(Skill.create("check-on-trial", "One check on trial.", ""), "check", "")


@dataclass(frozen=True)
class _Trial:
    part: Part
    candidate: Candidate

    def evidence(self, case: int) -> Sequence[Evidence]:
        return self.candidate.judgments[case].evidence if case < len(self.candidate.judgments) else ()


class CheckPool:
    """Checks that could join those of `base`."""

    def __init__(self, evaluator: CandidateEvaluator, guard: Guard, base: Candidate) -> None:
        self._evaluator, self._guard, self._base = evaluator, guard, base
        self.cases = evaluator.train[:_MOST_CASES]
        self._untried = [part for part in base.parts if part.is_check]
        self._own: list[_Trial] = []
        self._chosen: list[_Trial] = []

    @property
    def chosen(self) -> list[Part]:
        return [trial.part for trial in self._chosen]

    @property
    def in_use(self) -> list[Part]:
        return [trial.part for trial in [*self._own, *self._chosen]]

    def added(self, *, alone: bool) -> Candidate:
        """The base with the chosen checks or, if `alone`, with no other criteria."""
        if not self._chosen:
            return self._base
        self._base.fate = "checks were added to it"
        return self._base.with_parts([*([] if alone else self._base.parts), *self.chosen], "checks")

    async def judgments(self, cases: Sequence[Case]) -> list[Judgment]:
        """What the checks alone make of these cases, for finding the ones that they miss."""
        skill = _BLANK.with_parts(self.in_use, "check").skill
        return await self._evaluator.judge(skill, cases, "probe", by_rule=True)

    async def consider(self, parts: Sequence[Part], cases: int) -> None:
        """Adds these one at a time, while each clearly helps on so many of the first training cases."""
        while self._untried:
            part = self._untried.pop(0)
            self._own += [replace(found, part=part)] if (found := await self._try(part)) else []
        known = {part.subject for part in [*self._base.parts, *self.chosen]}
        places = range(min(cases, len(self.cases)))
        trials = [found for part in parts if part.subject not in known and (found := await self._admit(part, cases))]
        while trials and len(self._base.parts) + len(self._chosen) < MOST_CRITERIA:
            gains = [self._gain(trial, places) - _lead_needed(trial.part.criterion) for trial in trials]
            if max(gains) < 0:
                return
            best = trials[gains.index(max(gains))]
            best.candidate.fate = "helped, and was added"
            self._chosen.append(best)
            # Its variants would count the same thing twice, but rules on different tools do not.
            verifier = best.part.criterion.verifier if best.part.criterion.verifier not in _NAME_TOOLS else None
            trials = [t for t in trials if t is not best and not (verifier and t.part.criterion.verifier == verifier)]

    def _gain(self, trial: _Trial, places: Sequence[int]) -> float:
        """In standard errors."""
        measure, in_use = self._evaluator.measure, [*self._own, *self._chosen]
        lone = [n for n in places if len(self.cases[n].sample.responses) == 1]
        if 2 * len(lone) <= len(places):
            part = measure.part(places)
            return lead(*(outcomes_under(*self._joined(each, places), part) for each in ([*in_use, trial], in_use)))
        # A lone response fails if it breaks any rule, so a new check has to explain what the others let through.
        passed = [n for n in lone if all(e.assessment >= VETO_BELOW for each in in_use for e in each.evidence(n))]
        found = [(self.cases[n], item.assessment, measure.targets[n]) for n in passed for item in trial.evidence(n)]
        return _association(found)

    def _joined(self, trials: Sequence[_Trial], places: Sequence[int]) -> tuple[Readout, list[LabelledEvidence]]:
        """Criteria go by number here, since two writers can choose the same id."""
        criteria = (trial.part.criterion for trial in trials)
        rules = {str(number): Rule(weight=item.weight, force=item.force) for number, item in enumerate(criteria)}
        evidence = [
            [item.model_copy(update={"criterion": str(n)}) for n, t in enumerate(trials) for item in t.evidence(place)]
            for place in places
        ]
        return Readout(rules=rules), [
            LabelledEvidence(self.cases[p], found) for p, found in zip(places, evidence, strict=True)
        ]

    async def _admit(self, part: Part, weighed_on: int) -> _Trial | None:
        if part.criterion.verifier in TOOL_CHECKS and not any(case.sample.has_runs for case in self.cases):
            return None
        if not (trial := await self._try(part)):
            return None
        candidate = self._evaluator.record(trial.candidate)
        candidate.fate = "did not clearly help"
        failed = [judgment.reason for judgment in candidate.judgments if judgment.status == "unscored"]
        cases, leaders = self.cases[: len(candidate.judgments)], [j.leaders for j in candidate.judgments]
        if len(failed) > _MOST_UNSCORED * len(cases) or (failed and part.script):
            candidate.fate = f"failed on {len(failed)} cases: {failed[0]}"
        elif part.script and self._guard.mimics_length(cases, leaders):
            candidate.fate = "rejected: its verdicts are those of length alone"
        else:
            return replace(trial, part=trial.part.weighing(self._weight(candidate, weighed_on)))
        return None

    async def _try(self, part: Part) -> _Trial | None:
        """None for a check that cannot run here, or that applies to no case."""
        evaluator = self._evaluator
        changes = {"weight": 1.0, "force": "weighted", "when": None}
        plain = replace(part, criterion=part.criterion.model_copy(update=changes))
        origins = {f"criterion {part.criterion.id}": part.origin}
        candidate = replace(_BLANK.with_parts([plain], "check"), parents=(), origins=origins)
        by_rule = part.criterion.verifier != "likelihood"
        runtime = evaluator.by_rule if by_rule else evaluator.runtime
        verifier = verifier_for(candidate.skill.criteria[0], candidate.skill)
        if not (verifier and verifier.usable_with(runtime.services)):
            return None
        # Likelihood, an NLI model or a reward model do cost calls, and may take up to a third of what is free.
        per_case = calls_for(runtime, candidate.skill, "probe", self.cases) / len(self.cases)
        cases = self.cases[: int(evaluator.budget.free / 3 / per_case)] if per_case else self.cases
        before = evaluator.budget.asked
        try:
            candidate.judgments = await evaluator.judge(candidate.skill, cases, "probe", by_rule=by_rule)
        except SandboxUnavailableError as error:
            evaluator.notes.append(f"checks that run code were not tried: {error}")
        candidate.calls, candidate.calls_when_measured = evaluator.budget.asked - before, evaluator.budget.asked
        return None if all(judgment.abstained for judgment in candidate.judgments) else _Trial(plain, candidate)

    def _weight(self, candidate: Candidate, cases: int) -> float:
        """Grows with the log-odds of being right when it takes a side, so that a sure check outvotes the model."""
        met = islice(zip(self._evaluator.earned(candidate), candidate.judgments, strict=True), cases)
        sides = [earned for earned, j in met if j.scores and (len(j.leaders) < len(j.scores) or len(j.scores) == 1)]
        return 1 + max(0.0, math.log((sum(sides) + 1) / (len(sides) - sum(sides) + 1)))


def _lead_needed(check: Criterion) -> float:
    pays_for_refusing = check.verifier and make_verifier(check.verifier, check.options).pays_for_refusing
    return _LEAD_TO_PAY_FOR_REFUSING if pays_for_refusing else _LEAD_TO_JOIN


def _association(found: Sequence[tuple[Case, float, float]]) -> float:
    """Between assessments and labels, in standard errors. Cases of one group that agree count for less."""
    if len(found) < 2:
        return 0.0
    assessments, labels = (np.array(column) - np.mean(column) for column in list(zip(*found, strict=True))[1:])
    products, by_group = assessments * labels, defaultdict[str, float](float)
    for (case, *_), term in zip(found, products, strict=True):
        by_group[case.group_key] += term
    shared = sum(total**2 for total in by_group.values()) - (products**2).sum()
    variance = assessments.var() * labels.var() * len(found) + max(0.0, shared)
    return float(products.sum() / math.sqrt(variance)) if variance > 1e-12 else 0.0


def checks_of(skills: Sequence[Skill], allowed: Collection[str]) -> list[Part]:
    """The skills' verifiers and scripts with their variants, the answer key, and the opt-in signals `allowed`."""
    parts = [part for skill in skills for part in Candidate.of(skill, "", skill.label).parts if part.is_check]
    parts.append(Part(Criterion(id="reference", verifier="reference"), "the cases' references"))
    parts += [Part(Criterion(id=name, verifier=name), f"--allow {name}") for name in allowed]
    distinct: dict[str, Part] = {}
    for part in (variant for each in parts for variant in _variants(each)):
        name = part.criterion.verifier
        if not name or name in allowed or not make_verifier(name, part.criterion.options).opt_in:
            distinct.setdefault(part.subject, part)
    return list(distinct.values())


def _variants(part: Part) -> Iterator[Part]:
    """The check with no model-answered condition, and with each other choice of its named options."""
    # A mild penalty would never count as a broken rule. Here the fitted weight says how much a fault costs.
    criterion = part.criterion.model_copy(update={"when": None, "options": part.rule_options})
    origin = f"{part.origin}, without its condition" if part.criterion.when else part.origin
    yield replace(part, criterion=criterion, origin=origin)
    if not criterion.verifier:
        return
    verifier = make_verifier(criterion.verifier, criterion.options)
    fields = type(verifier).model_fields.items()
    choices = {name: get_args(field.annotation) for name, field in fields if get_origin(field.annotation) is Literal}
    choices = {name: values for name, values in choices.items() if all(isinstance(value, str) for value in values)}
    for values in islice(product(*choices.values()), _MOST_VARIANTS):
        if other := {
            name: value for name, value in zip(choices, values, strict=True) if value != getattr(verifier, name)
        }:
            # The old id describes the old options.
            changes = {
                "id": slug(" ".join([criterion.verifier, *other.values()])),
                "options": criterion.options | other,
            }
            said = ", ".join(f"{name}: {value}" for name, value in other.items())
            yield Part(criterion.model_copy(update=changes), f"{origin}, with {said}")
