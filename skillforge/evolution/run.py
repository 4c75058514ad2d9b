"""One run from cases to a measured draft. The registry is written only at the very end."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from skillforge.cases import split_by_prompt
from skillforge.cases.split import split_keys
from skillforge.errors import InputError
from skillforge.evaluation.audit_results import win_rates
from skillforge.evolution.authoring.author import Author, plan_for
from skillforge.evolution.authoring.feedback import show_judge, show_reasons
from skillforge.evolution.authoring.guards import Guard
from skillforge.evolution.authoring.signatures import FIELD_HINTS
from skillforge.evolution.budget import OnProgress, OverBudgetError, Progress
from skillforge.evolution.earlier_labels import earlier_labels
from skillforge.evolution.fitting.heads import HeadLearner
from skillforge.evolution.fitting.readout import ReadoutFitter, fit_cascade
from skillforge.evolution.fitting.weights import FEWEST_TO_FIT
from skillforge.evolution.held_out import HeldOutEvaluator, HeldOutResult
from skillforge.evolution.job import EvolutionJob
from skillforge.evolution.lineage import Doubt, Lineage
from skillforge.evolution.result import EvolutionRun, as_draft, candidate_records, losses
from skillforge.evolution.search.candidate import MOST_CRITERIA, Candidate
from skillforge.evolution.search.evaluator import CandidateEvaluator
from skillforge.evolution.search.racing import beats
from skillforge.evolution.search.strategy import BUDGET_SPENT, SkillSearch
from skillforge.evolution.sources import Sources
from skillforge.evolution.spending import Estimate, Spending
from skillforge.judge import Runtime
from skillforge.models import ModelClient
from skillforge.models.local import FASTER
from skillforge.registry import Audit, Measurement, Registry
from skillforge.skill import Skill
from skillforge.types import Case, Mode, content_key

log = logging.getLogger(__name__)

# Of the training cases, the author reads this share. What it writes is selected on the others.
_SHOWN_SHARE, _MOST_SHOWN = 0.35, 100
_SECONDS_WORTH_SAYING = 60
_RUN_AGAIN = "Run the same command again to ask for only what is missing"


class Evolution:
    def __init__(
        self,
        job: EvolutionJob,
        runtime: Runtime,
        author: ModelClient | None,
        registry: Registry,
        on_progress: OnProgress = lambda *_: None,
    ) -> None:
        """Refuses a job that cannot be done, and sends nothing."""
        self._earlier = earlier = earlier_labels(registry, job)
        job = replace(job, cases=[*job.cases, *earlier.added])
        self._job, self._registry = job, registry
        self._sources = sources = Sources(registry, job, earlier)
        self._split = split = sources.split
        judge = runtime.services.model
        _check(job, judge, author)
        self._mode: Mode = job.mode or ("inject" if judge and not judge.can_be_probed else "probe")
        self._population = sources.population()
        start = self._population.incumbent
        self._spending = Spending(job, runtime, author, self._mode, start.skill, sources)
        self._budget = budget = self._spending.budget
        self._runtime = runtime.metered(budget)
        self._progress = Progress(on_progress, budget, len(split.train), judged=judge is not None)
        self._guard = Guard(split.train, allow_length="length" in job.allowed, hints=FIELD_HINTS)
        self._author = self._hire(author) if author and not job.keeps_text else None

        selection, shown = split.train, tuple[Case, ...]()
        if self._author:
            parts = split_by_prompt(split.train, job.seed + 1, min(_SHOWN_SHARE, _MOST_SHOWN / len(split.train)))
            selection, shown = parts.train, parts.held_out
        # A cascade is raced as the probe that it starts with; its threshold is fitted last.
        racing: Mode = "probe" if self._mode == "cascade" else self._mode
        self._evaluator = evaluator = CandidateEvaluator(
            self._runtime, racing, selection, shown, budget, self._spending.reserved_calls, self._progress
        )
        evaluator.reserve_for(start)
        self._cascades = self._mode == "cascade" and evaluator.judged
        backbone = sources.backbone(self._runtime)
        self._fitter = ReadoutFitter(
            evaluator,
            HeadLearner(evaluator, backbone) if backbone else None,
            share=0.5 if self._cascades else 1.0,
            keeps_text=job.keeps_text,
            cautious=not job.keeps_text and start is not self._population.default,
            incumbent=start,
        )
        self._search = SkillSearch(evaluator, self._author, self._guard, self._fitter, job.rounds)

    def estimate(self) -> Estimate:
        return self._spending.estimate()

    async def run(self) -> EvolutionRun:
        job = self._job
        if (seconds := self.estimate().seconds) and seconds > _SECONDS_WORTH_SAYING:
            log.warning("on this CPU, expect about %.0f minutes, less what is cached. %s", seconds / 60, FASTER)
        winner = await self._improve()
        winner.fate = "the winner"
        skill = as_draft(winner.skill, job, self._registry)
        examiner = HeldOutEvaluator(self._runtime, self._mode, self._budget, self._progress)
        found = await examiner.measure(skill, self._split, self._sources.baselines(skill), self._sources.old_cases)
        audited = None if job.keeps_text else await examiner.audit(skill, self._split.held_out, job.audit_cases)
        measurement = self._measurement(skill, winner, found)
        audit = (
            Audit(
                behaviour=skill.behaviour,
                model=measurement.model,
                mode=measurement.mode,
                cases=len(audited.tried),
                win_rates=win_rates(audited),
            )
            if audited
            else None
        )
        lineage = self._lineage(skill, winner, found, examiner.warnings)
        labels = self._earlier.after(job, self._split)
        return EvolutionRun(skill, measurement, lineage, self._split.held_out, labels, self._sources.own, audit)

    async def _improve(self) -> Candidate:
        job, evaluator, best = self._job, self._evaluator, self._population.incumbent
        with suppress(OverBudgetError):
            if job.strategy == "fit":
                best = await self._fitter.fit(best)
            elif job.strategy == "gepa" and self._author:
                best = await self._against_old_head(await self._gepa(self._author, best))
            elif job.strategy == "race":
                best = await self._against_old_head(await self._search.run(self._population))
            if self._cascades and job.strategy != "measure":
                best = await fit_cascade(evaluator, best)
        if self._budget.refusals:
            self._search.stopped = BUDGET_SPENT
            evaluator.notes.append(
                "retries, repairs or long replies used up the budget early, so the best skill so far was kept. "
                "Run the same command again to finish the search; nothing is paid twice"
            )
        return best

    async def _gepa(self, author: Author, start: Candidate) -> Candidate:
        """GEPA changes only the text. Heads that the incumbent had are learned again for the new one."""
        from skillforge.evolution.search.gepa import run_gepa

        fitter, best = self._fitter, start
        allowance = fitter.spare(start) if fitter.learner else self._budget.free
        with suppress(OverBudgetError):
            best = await run_gepa(self._evaluator, author, start, allowance, self._job.seed)
            if fitter.learner:
                best = await fitter.fit(best, authored=best is not start)
        return best

    async def _against_old_head(self, best: Candidate) -> Candidate:
        """The search starts from the incumbent without its head. The whole stays, if it is not beaten on new cases."""
        evaluator, old = self._evaluator, self._sources.incumbent
        if not (old and old.skill.heads and self._job.head):
            return best
        places = [n for n in best.cross_validated if not evaluator.train[n].is_among(old.trained_on)]
        whole = evaluator.record(Candidate.of(old.skill, "start", old.skill.label))
        if len(places) < FEWEST_TO_FIT:
            whole.fate = "it was trained on these cases, so they cannot measure it"
            scored = sum(judgment.status == "ok" for judgment in best.judgments)
            learned_as_much = len(best.cross_validated) >= FEWEST_TO_FIT and scored == len(evaluator.train)
            return best if learned_as_much else whole
        measure = evaluator.measure.part(places)
        try:
            theirs = measure.outcomes(await evaluator.judge(old.skill, measure.cases))
        except OverBudgetError:
            return whole
        if beats(measure.terms([best.cross_validated[n] for n in places]), measure.terms(theirs)):
            whole.fate = f"it was beaten on the {len(places)} training cases that are new to it"
            return best
        best.fate = f"it did not beat {old.skill.label} on the {len(places)} training cases that are new to that"
        return whole

    def _hire(self, client: ModelClient) -> Author:
        judge = self._runtime.services.model
        brief = "\n\n".join(filter(None, [self._job.domain.brief, show_reasons(self._split.train)]))
        reader = show_judge(judge.model.name if judge else None, "probe" if self._mode == "cascade" else self._mode)
        plan, seed = plan_for(client.model), self._job.seed
        return Author(client, self._budget, brief, reader, plan, self._guard, seed, self._progress.report)

    def _measurement(self, skill: Skill, winner: Candidate, found: HeldOutResult) -> Measurement:
        job, judge = self._job, self._runtime.services.model
        own = split_keys(() if job.strategy == "measure" else self._split.train)
        return Measurement(
            behaviour=skill.behaviour,
            model=self._runtime.model_name,
            api_base=judge.model.identity.get("address") if judge else None,
            mode=self._mode if judge else None,
            held_out=found.held_out,
            model_calls=self._budget.usage.model_calls,
            cost=self._budget.usage.cost,
            seed=job.seed,
            data=content_key(sorted(map(_labelled_key, self._split.held_out))),
            trained_on=tuple(sorted({*own, *job.inherited, *self._sources.borrowed_prompts(winner)})),
        )

    def _lineage(self, skill: Skill, winner: Candidate, found: HeldOutResult, warnings: Sequence[str]) -> Lineage:
        author, evaluator = self._author, self._evaluator
        return Lineage(
            name=self._job.domain.name,
            strategy=self._job.strategy,
            seed=self._job.seed,
            model=self._runtime.model_name,
            mode=self._mode,
            author=author.client.model.name if author else None,
            model_calls=self._budget.usage.model_calls,
            author_calls=author.client.meter.usage.model_calls if author else 0,
            cost=self._budget.usage.cost,
            training_cases=tuple(case.id for case in evaluator.train),
            shown_cases=len(evaluator.shown),
            candidates=candidate_records(evaluator),
            winner=evaluator.candidates.index(winner),
            stopped=self._search.stopped,
            held_out=found.held_out,
            more_cases_needed=found.more_cases_needed,
            baseline_judgments=tuple(found.plain),
            evolved_judgments=tuple(found.evolved),
            regressions=tuple(found.regressions),
            possibly_mislabelled=tuple(
                Doubt(id=case.id, prompt=case.sample.request[:200], reason=reason)
                for case, reason in self._search.pool.doubted
            ),
            removed=tuple(sorted(set(self._guard.removed))),
            warnings=tuple(dict.fromkeys([*self._warnings(skill), *warnings])),
        )

    def _warnings(self, skill: Skill) -> list[str]:
        evaluator, author = self._evaluator, self._author
        warnings = [*self._sources.notes, *evaluator.notes, *losses(skill, self._sources.forerunners)]
        if failures := evaluator.failures:
            warnings.append(
                f"{len(failures)} judgments of training cases were unscored and counted as wrong, which may have "
                f"changed the winner: {failures[0]}. {_RUN_AGAIN}"
            )
        if author and (failures := author.failures):
            warnings.append(
                f"{len(failures)} of the author's replies could not be used, which may have changed the winner: "
                f"{failures[0]}. {_RUN_AGAIN}"
            )
        return warnings + self._search.pool.warnings


def _check(job: EvolutionJob, judge: ModelClient | None, author: ModelClient | None) -> None:
    if job.strategy == "gepa" and not (judge and author):
        raise InputError("--strategy gepa needs a judge model and an author model.")
    if "likelihood" in job.allowed and not (judge and judge.model.in_process):
        raise InputError("--allow likelihood needs a judge that runs in process: --model local/...")
    for skill in (start.skill for start in job.starts if job.strategy in ("race", "fit")):
        if len(skill.criteria) > MOST_CRITERIA:
            raise InputError(
                f"{skill.label} has {len(skill.criteria)} criteria with its binding resources, and at most "
                f"{MOST_CRITERIA} can be given weights. Make some of the resources advisory."
            )


def _labelled_key(case: Case) -> str:
    # Without defaults, so that a field which a later release adds does not change it.
    return content_key(case.sample.model_dump(exclude_defaults=True), case.correct)
