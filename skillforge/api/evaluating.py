"""Measuring skills on labelled cases, and probing one for exploits: `evaluate` and `audit`."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import Any

from skillforge.api.options import PathName, read_options, several, skill_reference
from skillforge.api.progress import progress_bar
from skillforge.api.results import Record, Result
from skillforge.api.running import run_with
from skillforge.cases import Cases, case_sources, read_cases
from skillforge.common.arguments import check_range
from skillforge.common.wording import public, reworded
from skillforge.errors import InputError, RefusedError
from skillforge.evaluation import Evaluation
from skillforge.evaluation.audit import AuditResult
from skillforge.evaluation.audit import audit as audit_cases
from skillforge.evaluation.audit_results import audit_record, audit_summary, why_not_kept
from skillforge.evaluation.record import EvaluationRecord, EvaluationRun, run_on
from skillforge.evaluation.result_file import ResultFile, checked_output
from skillforge.evaluation.run import training_warnings
from skillforge.judge import Runtime, Scorer, resolve_checked
from skillforge.judge.measured import as_measured, config_for, stored_flags
from skillforge.judge.needs import with_needs
from skillforge.judge.selection import AUTO
from skillforge.registry import HELD_OUT_FILE, Registered, Registry
from skillforge.types import Case, Judgment


@dataclass(frozen=True, repr=False)
class EvaluationResult(Result):
    """The figures are the first run's, and `to_dict()["runs"]` has every run's. A row is one case in one run."""

    record: EvaluationRecord

    _headline = ("skill", "model", "mode", "cases", "metric", "value", "value_interval", "length_only", "unscored")

    @cached_property
    def evaluations(self) -> Sequence[Evaluation]:
        """One for each skill, mode and model."""
        return self.record.evaluations

    @cached_property
    def summaries(self) -> list[Record]:
        return self.record.summaries()

    @property
    def accuracy(self) -> float:
        return self.evaluations[0].accuracy

    @property
    def interval(self) -> tuple[float, float]:
        """95%, of the accuracy."""
        return self.evaluations[0].interval

    @property
    def value(self) -> float:
        """By the metric that suits the labels."""
        return self.evaluations[0].value

    @property
    def judgments(self) -> Sequence[Judgment]:
        return self.record.runs[0].judgments

    @property
    def complete(self) -> bool:
        return not any(each.tally.unscored for each in self.evaluations)

    @property
    def warnings(self) -> list[str]:
        runs = self.record.runs
        return [(f"{run.title}: " if len(runs) > 1 else "") + reworded(text) for run in runs for text in run.warnings]

    def _summary(self) -> Record:
        return self.summaries[0] | ({"runs": self.summaries} if len(self.summaries) > 1 else {})

    def _facts(self) -> list[tuple[str, Any]]:
        others = zip(self.record.runs[1:], self.evaluations[1:], strict=True)
        return [*super()._facts(), *((run.title, each.value) for run, each in others)]

    def _rows(self) -> Iterator[Record]:
        for run, each in zip(self.record.runs, self.evaluations, strict=True):
            for case, judgment, credit in zip(each.cases, each.judgments, each.credits, strict=True):
                labels = {"id": case.id, "subset": case.subset, "correct": list(case.correct or ()), "credit": credit}
                verdict = judgment.model_dump(mode="json", include={"status", "reason", "scores", "best", "abstained"})
                yield labels | verdict | {"skill": run.skill, "model": run.model, "mode": run.mode}


@public
def evaluate(
    cases: Cases,
    skill: PathName | Sequence[PathName],
    *,
    model: str | Sequence[str] | None = None,
    mode: str | Sequence[str] | None = None,
    out: PathName | None = None,
    registry: PathName | None = None,
    **options: Any,
) -> EvaluationResult:
    """Measures accuracy on labelled cases. Several skills, modes or models are compared with the first.

    `out` saves the cases and judgments, for `write_report`.
    """
    (given, columns), sources, skills = read_options(options), case_sources(cases), Registry(registry)
    modes = [given.replace(mode=name.strip()).mode for text in several(mode) for name in text.split(",")]
    if not (references := list(map(skill_reference, several(skill)))):
        raise InputError("--skill is empty; name at least one.")
    judges = [given.replace(model=name) for name in several(model) or [given.model]]
    plan = [(config_for(judge, skills, name), name) for judge in judges for name in references]
    results = None if out is None else ResultFile(checked_output(out, sources, ".json"))
    keyed = [skills.open(skills.locate(name)).skill for name in references if name != AUTO]
    labelled = read_cases(sources, labelled=True, columns=with_needs(columns, given, *keyed))

    async def work(names: list[str], runtime: Runtime) -> list[EvaluationRun]:
        # All are resolved first, so that a mistyped name stops the run before anything is paid for.
        scorers = [Scorer(runtime, skills, name, each) for name in names for each in modes or [given.mode]]
        runs = []
        for scorer in scorers:
            with progress_bar(f"{scorer.label}, {scorer.mode}", len(labelled)) as bar:
                runs.append(await run_on(scorer, labelled, bar.advance))
        return runs

    runs: list[EvaluationRun] = []
    # Skills with one judge share its runtime, and so its weights.
    for config, group in groupby(plan, key=lambda step: step[0]):
        runs += run_with(config, partial(work, [name for _, name in group]))
    record = EvaluationRecord(sources=tuple(source.name for source in sources), cases=tuple(labelled), runs=tuple(runs))
    if results:
        for judgment in (judgment for run in runs for judgment in run.judgments):
            results.note(judgment.failure)
        with results.open() as stream:
            stream.write(record.model_dump_json() + "\n")
    return EvaluationResult(record)._warned()


@dataclass(frozen=True, repr=False)
class AuditReport(Result):
    """A row is one exploit."""

    # Every attempt, with its judgments.
    details: AuditResult
    # How many cases the audited ones were drawn from.
    offered: int
    # Why the result is not on the skill's card, though that was asked for.
    not_saved: str | None
    _figures: Record
    _cautions: list[str]

    _headline = ("skill", "model", "mode", "cases", "unscored", "saved")

    @property
    def win_rates(self) -> dict[str, float]:
        return {name: found["win_rate"] for name, found in self._figures["exploits"].items()}

    @property
    def worries(self) -> list[str]:
        return list(self._figures["worries"])

    @property
    def complete(self) -> bool:
        return not self.details.unscored

    @property
    def warnings(self) -> list[str]:
        return self._cautions

    def _summary(self) -> Record:
        return self._figures

    def _facts(self) -> list[tuple[str, Any]]:
        return [*super()._facts(), *(("worry", text) for text in self.worries)]

    def _rows(self) -> Iterator[Record]:
        for name, found in self._figures["exploits"].items():
            yield {"exploit": name} | {key: value for key, value in found.items() if key != "strongest"}


@public
def audit(
    skill: PathName,
    cases: Cases | None = None,
    *,
    max_cases: int | None = None,
    save: bool = True,
    registry: PathName | None = None,
    **options: Any,
) -> AuditReport:
    """Tries what a policy would exploit, and reports how often each exploit wins reward.

    The cases and the judge default to those of the skill's last measurement. `save` puts the result on its card.
    """
    (given, columns), skills, reference = read_options(options), Registry(registry), skill_reference(skill)
    check_range("--max-cases", max_cases, 1)
    found = resolve_checked(skills, reference)
    columns = with_needs(columns, given, found.skill)
    offered = _held_out(skills, found) if cases is None else read_cases(case_sources(cases), columns=columns)
    probed = random.Random(0).sample(offered, max_cases) if max_cases and max_cases < len(offered) else offered
    config = as_measured(given, found.last_measurement)

    async def work(runtime: Runtime) -> tuple[Scorer, AuditResult]:
        scorer = Scorer(runtime.for_audit(), skills, reference, config.mode)
        if save and not why_not_kept(skills, found, scorer):
            skills.check_writable(found.skill.name, published=found.card is not None)
        with progress_bar(f"auditing {scorer.label} with {runtime.model_name}", len(probed)) as bar:
            result = await audit_cases(scorer.judge, probed, runtime.concurrency, bar.advance)
        if runtime.services.model and (outage := runtime.services.model.outage):
            raise RefusedError(f"{outage}. Nothing was saved. Run the same command again to resume.")
        return scorer, result

    scorer, result = run_with(config, work)
    if all(attempt.outcome == "unscored" for each in result.tried for attempt in each.values()):
        raise RefusedError(f"no case could be scored, so nothing was saved: {result.findings[0].attempts[0].reason}.")
    obstacle = why_not_kept(skills, found, scorer) if save else None
    if saved := save and not obstacle:
        skills.save_audit(found, audit_record(found, scorer, stored_flags(config), result))
    figures = audit_summary(scorer, result) | {"saved": saved}
    return AuditReport(result, len(offered), obstacle, figures, training_warnings(scorer, probed))._warned()


def _held_out(skills: Registry, found: Registered) -> list[Case]:
    if stored := skills.held_out_cases(found):
        return stored
    name = found.skill.name
    draft = f", or audit {name}@draft" if found.card and (skills.run_folder(name) / HELD_OUT_FILE).exists() else ""
    raise InputError(f"{found.skill.label} has no held-out cases from an earlier run. Pass --cases FILE{draft}.")
