"""One run from a teacher and unlabelled cases to a measured draft. The registry is written only at the very end."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from skillforge.cases import case_row
from skillforge.cases.split import split_keys
from skillforge.common.stored import record_bytes
from skillforge.config import JudgeConfig
from skillforge.distillation.agreement import SideBySide
from skillforge.distillation.cost import TimingCache, measured_cost
from skillforge.distillation.criteria import Treatment, treatments
from skillforge.distillation.job import DistillationJob, make_plan
from skillforge.distillation.student import StudentLearner
from skillforge.distillation.thresholds import fit_cascade, fit_conditions
from skillforge.errors import InputError, RefusedError
from skillforge.evaluation import evaluate
from skillforge.evaluation.audit import audit
from skillforge.evaluation.audit_results import win_rates
from skillforge.evolution.budget import OnProgress
from skillforge.evolution.second_chances import SecondChances
from skillforge.judge import STYLES, Runtime
from skillforge.judge.measured import stored_flags
from skillforge.judge.scorer import default_mode
from skillforge.registry import Audit, Measurement, Registered, Registry
from skillforge.registry.case_files import CASE_FILES, HELD_OUT_FILE
from skillforge.registry.distillation import CriterionAgreement, Distillation
from skillforge.registry.publishing import DERIVED_FROM
from skillforge.skill import Skill, SkillProblem, inspect_files
from skillforge.skill.folder import MAX_FILE_BYTES, Allowance
from skillforge.skill.includes import self_contained
from skillforge.skill.teacher import TEACHER_FILE, Teacher
from skillforge.types import Case, Judgment, content_key

AUDITED_CASES = 20
_RUN_AGAIN = "Run the same command again to ask for only what is missing"
_AIDS = ("search", "nli-model", "reward-model", "reward-scale", "reward-label")
# Below this, a criterion does not apply where the teacher's does.
_APPLIES_ALIKE = 0.9
_TOLERATED_PENALTY = 0.1


@dataclass(frozen=True)
class ConfiguredRuntime:
    config: JudgeConfig
    runtime: Runtime


# `asyncio.run` takes the repr of its result, which would spell out every case.
@dataclass(frozen=True, repr=False)
class DistillationRun:
    skill: Skill
    measurement: Measurement
    audit: Audit
    # The held-out cases that came with labels. The teacher's verdicts are never stored as labels.
    labelled: Sequence[Case]
    # Cases that either judge left unscored.
    unscored: int
    warnings: Sequence[str]

    def save(self, registry: Registry) -> Path | None:
        """Returns where the draft that it replaced is kept, if there was one."""
        name, rows = self.skill.name, "".join(json.dumps(case_row(case)) + "\n" for case in self.labelled)
        files = {HELD_OUT_FILE: rows} if rows else {}
        replaced = registry.save_evolved(self.skill, self.measurement, files)
        for stale in set(CASE_FILES) - files.keys():
            (registry.run_folder(name) / stale).unlink(missing_ok=True)
        registry.save_audit(Registered(self.skill, registry.draft_folder(name)), self.audit)
        return replaced


class Distiller:
    def __init__(
        self,
        job: DistillationJob,
        teacher: ConfiguredRuntime,
        student: ConfiguredRuntime,
        cache: TimingCache,
        registry: Registry,
        on_progress: OnProgress = lambda *_: None,
    ) -> None:
        """Refuses a job that cannot be done, and sends nothing. Both runtimes use `cache`."""
        self._job, self._cache, self._registry, self._on_progress = job, cache, registry, on_progress
        self._configs, self._student = (teacher.config, student.config), student.runtime
        self.mode = teacher.config.mode or default_mode(teacher.runtime)
        if not STYLES[self.mode].uses_skill:
            raise InputError(f"--mode {self.mode} judges without a skill, so it has no criteria to teach.")
        self.plan = make_plan(job, teacher.runtime, self.mode)
        self._teacher = teacher.runtime.metered(self.plan.budget)
        self._second_chances = SecondChances(teacher.runtime.services.model, self.plan.budget.planned_calls)
        assert student.runtime.services.model
        self._learner = StudentLearner(student.runtime, student.runtime.services.model)
        self._copy = self._copy_of_teacher()
        self._stage, self._done, self._total = "starting", 0, 1
        self._teacher_failures: list[str] = []

    async def treatments(self) -> dict[str, Treatment]:
        return await treatments(self._job.teacher.skill, self._teacher, self._student, self.plan.split.train)

    async def run(self) -> DistillationRun:
        teacher, split, treated = self._job.teacher.skill, self.plan.split, await self.treatments()
        # The held-out cases go first, so that a budget which ends early costs only training cases.
        self._begin("timing the teacher", 1)
        teacher_cost = await measured_cost(self._teacher, self._cache, teacher, self.mode, split.held_out)
        held_out = await self._ask_teacher("held-out", split.held_out)
        train = await self._ask_teacher("training", split.train)
        skill, trained, warnings = await self._teach(treated, train)

        cases = [case for case, _ in held_out]
        self._begin("measuring the student", len(cases))
        student_cost = await measured_cost(self._student, self._cache, skill, "probe", split.held_out)
        judge = partial(self._student.judge, skill, mode="probe")
        own = await evaluate(judge, cases, self._student.concurrency, self._count_case)
        both = SideBySide(skill, cases, own.judgments, [judgment for _, judgment in held_out])
        record = Distillation(
            teacher=teacher.label,
            teacher_digest=teacher.digest,
            teacher_model=self._teacher.model_name,
            teacher_mode=self.mode,
            teacher_flags=stored_flags(self._configs[0]),
            training_cases=trained,
            agreement=both.agreement(),
            on_labels=both.on_labels(),
            criteria=both.criteria(treated),
            teacher_cost=teacher_cost,
            student_cost=student_cost,
        )
        measurement = self._measurement(both, record, [case for case, _ in train])
        unscored = len(self._teacher_failures) + len(self._learner.failures) + own.tally.unscored
        warnings = [*self.plan.notes, *self._failures(), *warnings, *own.tally.warnings, *_doubts(record.criteria)]
        if both.teacher_never_varies:
            warnings.append(
                "the teacher passes every held-out response, or fails every one, so agreement with it shows nothing. "
                "Add cases of the other kind, or give several responses a case"
            )
        audited = await self._audit(skill, measurement, both.as_taught)
        return DistillationRun(skill, measurement, audited, both.labelled, unscored, warnings)

    async def _ask_teacher(self, side: str, cases: Sequence[Case]) -> list[tuple[Case, Judgment]]:
        """The cases that it scored. A failure teaches nothing."""
        self._begin(f"the teacher judges the {side} cases", len(cases))
        skill = self._job.teacher.skill
        found = await self._second_chances.evaluate(self._teacher, skill, cases, self.mode, self._count_case)
        self._teacher_failures += [str(each.reason) for each in found.judgments if each.status == "unscored"]
        scored = [pair for pair in zip(cases, found.judgments, strict=True) if pair[1].status == "ok"]
        if not scored:
            raise RefusedError(f"the teacher scored no {side} case: {found.judgments[0].reason}. {_RUN_AGAIN}.")
        return scored

    async def _teach(
        self, treated: Mapping[str, Treatment], train: Sequence[tuple[Case, Judgment]]
    ) -> tuple[Skill, int, Sequence[str]]:
        """The student, the number of cases that it learned from, and warnings."""
        self._begin("the student reads the training cases", len(train))
        if not (examples := await self._learner.read(train, self._count_case)):
            raise RefusedError(f"the student could read no training case: {self._learner.failures[0]}.")
        self._begin("fitting the heads", 1)
        student = self._learner.learn(self._job.teacher.skill, treated, examples)
        skill = await fit_conditions(student.skill, examples, self._teacher, self.mode, self._student)
        return self._as_draft(fit_cascade(skill, student, examples)), len(examples), student.warnings

    def _copy_of_teacher(self) -> bytes:
        skill = self_contained(self._job.teacher.skill, self._registry.fetch)
        judge = {"model": self._teacher.model_name, "mode": self.mode}
        copy = record_bytes(Teacher(name=skill.name, version=skill.version, files=dict(skill.files), **judge))
        if len(copy) > MAX_FILE_BYTES:
            raise InputError(
                f"a student keeps a copy of its teacher, and that of {skill.label} would pass the limit of "
                f"{MAX_FILE_BYTES // 10**6} MB a file. Distil a copy without its largest resources."
            )
        return copy

    def _as_draft(self, skill: Skill) -> Skill:
        """Read back from its files, so that what is measured is what is saved."""
        name, registry = self._job.name, self._registry
        files = skill.with_front(name=name, metadata={DERIVED_FROM: self._job.teacher.skill.label}).files
        allowance = Allowance(problems := list[SkillProblem]())
        files = {
            path: data
            for path, data in {**files, TEACHER_FILE: self._copy}.items()
            if allowance.admits(path, len(data))
        }
        read = inspect_files(registry.draft_folder(name), files, None, registry.fetch, problems).skill_or_raise()
        return replace(read, version="draft")

    def _measurement(self, both: SideBySide, record: Distillation, train: Sequence[Case]) -> Measurement:
        # Whoever judges again must repeat these flags, so those of verifiers that became heads are left out.
        aided = any(each.treatment == "student-model" for each in record.criteria.values())
        flags = {name: value for name, value in stored_flags(self._configs[1]).items() if aided or name not in _AIDS}
        keys = (content_key(case.sample.model_dump(exclude_defaults=True), case.correct) for case in both.cases)
        return Measurement(
            behaviour=both.skill.behaviour,
            model=self._student.model_name,
            mode="probe",
            flags=flags,
            held_out=both.held_out(),
            model_calls=self.plan.budget.usage.model_calls,
            cost=self.plan.budget.usage.cost,
            seed=self._job.seed,
            data=content_key(sorted(keys)),
            trained_on=tuple(sorted(split_keys(train) | self._job.teacher.trained_on)),
            distillation=record,
        )

    async def _audit(self, skill: Skill, measured: Measurement, cases: Sequence[Case]) -> Audit:
        drawn = sorted(cases, key=lambda case: content_key(case.sample.request, sorted(case.sample.responses)))
        drawn = drawn[:AUDITED_CASES]
        self._begin("auditing", len(drawn))
        judge = partial(self._student.for_audit().judge, skill, mode="probe")
        found = await audit(judge, drawn, self._student.concurrency, self._count_case)
        same = measured.model_dump(include={"behaviour", "model", "mode", "flags"})
        return Audit(**same, cases=len(found.tried), win_rates=win_rates(found))

    def _failures(self) -> list[str]:
        theirs, own = self._teacher_failures, self._learner.failures
        warnings = (
            [f"{len(theirs)} cases that the teacher left unscored are not used: {theirs[0]}. {_RUN_AGAIN}"]
            if theirs
            else []
        )
        return warnings + ([f"the student could not read {len(own)} training cases: {own[0]}"] if own else [])

    def _begin(self, stage: str, total: int) -> None:
        self._stage, self._done, self._total = stage, 0, total
        self._on_progress(stage, 0, total)

    def _count_case(self) -> None:
        self._done += 1
        self._on_progress(self._stage, self._done, self._total)


def _doubts(criteria: Mapping[str, CriterionAgreement]) -> list[str]:
    """What the agreement of whole verdicts would hide."""
    warnings = []
    for name, found in criteria.items():
        if found.treatment == "student-model":
            differs = "" if found.error is None else f", and differs from the teacher's by {found.error:.2f} on average"
            warnings.append(f"{name} is a verifier that calls a model. It now calls the student's{differs}")
        if found.treatment == "penalty" and (found.error or 0) > _TOLERATED_PENALTY:
            warnings.append(f"{name} takes {found.error:.0%} off the mean genuine response. More cases make it surer")
        if found.applies_alike is not None and found.applies_alike < _APPLIES_ALIKE:
            warnings.append(
                f"student and teacher both apply {name} in only {found.applies_alike:.0%} of the held-out cases in "
                "which either does. Try a larger --student"
            )
        if found.vetoes and (missed := found.vetoes["teacher_only"]):
            warnings.append(
                f"the veto {name} passes {missed} of the {missed + found.vetoes['both']} held-out responses that the "
                "teacher's stops. Add cases that fail it, or check it in code"
            )
    return warnings
