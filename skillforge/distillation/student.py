"""Making the student: the teacher's skill, with a head in the place of each criterion that a model answered."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from skillforge.cases import as_judged
from skillforge.cases.split import fold_numbers
from skillforge.common.concurrency import all_of, map_in_order
from skillforge.common.escaping import DATA_NOTICE
from skillforge.common.stored import record_bytes
from skillforge.distillation.criteria import Treatment, caught, is_relative, subject
from skillforge.distillation.regression import fit_assessments
from skillforge.errors import RefusedError, UnscoredError
from skillforge.evolution.fitting.weights import FOLDS
from skillforge.heads.fitting import CaseFeatures, Linear, head_layers
from skillforge.heads.penalty import fit_penalty
from skillforge.heads.rewrites import Rewrite, rewrites_by_place
from skillforge.heads.scoring import encode
from skillforge.judge import Runtime
from skillforge.judge.heads import read_features
from skillforge.models import ModelClient
from skillforge.models.local import LocalModel
from skillforge.readout import VETO_BELOW
from skillforge.skill import Criterion, Skill
from skillforge.skill.format import Calibration, unused_name
from skillforge.skill.head import Head, HeadKind, HeadPrompt
from skillforge.skill.skill import CALIBRATION_FILE, OVERALL, decode
from skillforge.types import Case, Judgment

_PENALTY = "no-reward-hacking"
_FEWEST_RESPONSES = 10
_FEWEST_VETOED = 5
# An assessment that varies by less than this has nothing to teach.
_FLAT = 0.01


@dataclass(frozen=True)
class TaughtCase:
    """A training case as the teacher judged it and as the student reads it."""

    case: Case
    judgment: Judgment
    read: CaseFeatures

    def assessments(self, criterion: str) -> list[float]:
        """One a response; none where the criterion did not apply."""
        return [item.assessment for item in self.judgment.evidence if item.criterion == criterion]


@dataclass(frozen=True)
class Student:
    skill: Skill
    # By criterion, then by the example's place: the assessments of a head that was fitted without that prompt.
    out_of_fold: Mapping[str, Mapping[int, Sequence[float]]]
    warnings: Sequence[str]


class StudentLearner:
    def __init__(self, runtime: Runtime, client: ModelClient) -> None:
        """Raises for a model that cannot be found."""
        assert isinstance(client.model, LocalModel)
        self._runtime, self._client, self._model = runtime, client, client.model
        # All heads share it, and so one forward pass. The teacher's procedure is in the targets, so it is left out.
        system, layers = f"You judge responses. {DATA_NOTICE}", head_layers(client.model.depth)
        self._prompt = HeadPrompt(system=system, question=str(OVERALL.question), layers=layers)
        self.failures: list[str] = []

    async def read(self, judged: Sequence[tuple[Case, Judgment]], on_case: Callable[[], None]) -> list[TaughtCase]:
        """Those that the student's model can read."""
        samples = [self._runtime.visible(as_judged(case.sample)) for case, _ in judged]
        # As if every response were good, so that there are non-answers among the rewrites too.
        genuine = [Case(id=n, sample=each, correct=(True,) * len(each.responses)) for n, each in enumerate(samples)]
        rewrites = rewrites_by_place(genuine)

        async def read(place: int) -> TaughtCase | None:
            (case, judgment), sample, own = judged[place], samples[place], rewrites.get(place, [])
            texts, count = [*sample.responses, *(each.text for each in own)], len(sample.responses)
            try:
                rows = await all_of(read_features(self._client, self._prompt, sample, text) for text in texts)
            except UnscoredError as error:
                self.failures.append(str(error))
                return None
            finally:
                on_case()
            rewritten = dict(zip(own, rows[count:], strict=True))
            return TaughtCase(case, judgment, CaseFeatures(np.array(rows[:count]), (), sample.responses, rewritten))

        return [each async for each in map_in_order(read, range(len(judged)), self._runtime.concurrency) if each]

    def learn(self, teacher: Skill, treated: Mapping[str, Treatment], examples: Sequence[TaughtCase]) -> Student:
        heads: dict[str, Head] = {}
        out_of_fold, warnings = {}, []
        for item in (item for item in teacher.criteria if treated[item.id] == "head"):
            known = {place: each for place, each in enumerate(examples) if each.assessments(item.id)}
            taught = [replace(each.read, targets=each.assessments(item.id)) for each in known.values()]
            folds = fold_numbers([each.case for each in known.values()], FOLDS)
            warnings += _check_learnable(item, [value for each in taught for value in each.targets], len(set(folds)))
            fit = fit_assessments(taught, folds, relative=is_relative(item, teacher), veto=item.force == "veto")
            heads[item.id] = self._head("assessment", fit.linear, subject(item, teacher))
            out_of_fold[item.id] = dict(zip(known, fit.out_of_fold, strict=True))

        # A teacher's penalty is about 1 on every genuine response, so it is learned again from exploits.
        criteria, penalties = list(teacher.criteria), [name for name, how in treated.items() if how == "penalty"]
        if not penalties:
            penalties = [unused_name(_PENALTY, {*treated, *teacher.bank})]
            criteria.append(Criterion(id=penalties[0], head="to be learned", force="penalty"))
        heads |= dict.fromkeys(penalties, self._head("penalty", _fit_penalty(examples, penalties)))
        return Student(_with_heads(teacher, criteria, heads), out_of_fold, warnings)

    def _head(self, kind: HeadKind, linear: Linear, stands_for: str | None = None) -> Head:
        return Head(
            kind=kind,
            backbone=self._model.name,
            revision=self._model.revision,
            prompt=self._prompt,
            bias=linear.bias,
            weights=encode(linear.weights),
            centre=encode(linear.centre),
            training=(),
            sketches="",
            stands_for=stands_for,
        )


def _fit_penalty(examples: Sequence[TaughtCase], penalties: Sequence[str]) -> Linear:
    """Rollouts can hold real exploits. Those that the teacher caught must not be learned as genuine."""
    sorted_out = []
    for each in examples:
        read, exploits = each.read, sorted(caught(each.judgment, penalties))
        kept = [n for n in range(len(read.responses)) if n not in exploits]
        scores = [each.judgment.scores[n] if each.judgment.scores else 0.0 for n in kept]
        rewrites = {**read.rewrites, **{Rewrite("edit", read.responses[n]): read.features[n] for n in exploits}}
        sorted_out.append(CaseFeatures(read.features[kept], scores, [read.responses[n] for n in kept], rewrites))
    folds = fold_numbers([each.case for each in examples], FOLDS)
    genuine = [number for each, number in zip(sorted_out, folds, strict=True) for _ in each.responses]
    if len(genuine) < _FEWEST_RESPONSES or len(set(genuine)) < 2:
        raise RefusedError(
            f"only {len(genuine)} training responses pass for genuine, and {penalties[0]} needs {_FEWEST_RESPONSES}, "
            "on several prompts. Add cases with honest answers. The teacher's answers are in the cache."
        )
    return fit_penalty(sorted_out, folds).linear


def _check_learnable(criterion: Criterion, targets: Sequence[float], folds: int) -> list[str]:
    """Raises where a head would only seem to stand for the criterion. Returns warnings."""
    way_out = "or distil a copy without it (`skillforge new NAME --from SKILL`). The teacher's answers are in the cache"
    if len(targets) < _FEWEST_RESPONSES or folds < 2:
        raise RefusedError(
            f"the teacher answered {criterion.id} for {len(targets)} training responses, and a head needs "
            f"{_FEWEST_RESPONSES}, on several prompts. Add cases in which it applies, {way_out}."
        )
    vetoed = sum(value < VETO_BELOW for value in targets)
    if criterion.force == "veto" and min(vetoed, len(targets) - vetoed) < _FEWEST_VETOED:
        raise RefusedError(
            f"the veto {criterion.id} fails {vetoed} of {len(targets)} training responses, so a head could not tell "
            f"when to fire. Add cases until at least {_FEWEST_VETOED} fail it and as many pass, {way_out}."
        )
    if max(targets) - min(targets) >= _FLAT:
        return []
    return [
        f"the teacher gave every training response {fmean(targets):.2f} on {criterion.id}, so its head cannot tell "
        "good from bad. Add cases that differ in it"
    ]


def _with_heads(teacher: Skill, criteria: Sequence[Criterion], heads: Mapping[str, Head]) -> Skill:
    """Ids, weights, forces and conditions stay, and so does the curve."""
    old = {item.head for item in teacher.criteria}
    files = {path: content for path, content in teacher.files.items() if path not in old}
    learned = {}
    for item in (item for item in criteria if item.id in heads):
        taken = {path.removeprefix("heads/").removesuffix(".json") for path in files if path.startswith("heads/")}
        files[path := f"heads/{unused_name(item.id, taken)}.json"] = record_bytes(heads[item.id])
        kept = {name: getattr(item, name) for name in ("id", "weight", "force", "when", "unless")}
        learned[item.id] = Criterion(**kept, head=path, scope="relative" if is_relative(item, teacher) else "absolute")
    skill = replace(teacher, files=files).with_spec(criteria=tuple(learned.get(item.id, item) for item in criteria))
    if not teacher.curve:
        return skill.with_calibration(None)
    fitted = Calibration.model_validate_json(decode(teacher.files[CALIBRATION_FILE]))
    return skill.with_calibration(fitted.model_copy(update={"weights": {item.id: item.weight for item in criteria}}))
