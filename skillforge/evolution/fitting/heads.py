"""Learning heads for a candidate, with the out-of-fold assessments on which they are weighed against other criteria."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skillforge.cases import as_judged
from skillforge.cases.split import fold_numbers
from skillforge.common.concurrency import all_of, map_in_order
from skillforge.errors import UnscoredError
from skillforge.evaluation.measures import Measure
from skillforge.evolution.budget import OverBudgetError
from skillforge.evolution.fitting.weights import FEWEST_TO_FIT, FOLDS
from skillforge.evolution.search.evaluator import CandidateEvaluator
from skillforge.heads.fitting import CaseFeatures, FittedRegression, fit_preference, head_layers
from skillforge.heads.penalty import fit_penalty
from skillforge.heads.rewrites import Rewrite, most_rewrites, rewrites_by_place
from skillforge.heads.scoring import assessment, encode, sketch
from skillforge.judge import STYLES
from skillforge.judge.heads import read_features
from skillforge.judge.prompts import system_prompt
from skillforge.models import ModelClient
from skillforge.models.local import LocalModel
from skillforge.skill import Skill
from skillforge.skill.head import Head, HeadKind, HeadPrompt, TrainingResponse
from skillforge.skill.skill import OVERALL
from skillforge.types import Case, Sample

# Fitting takes time as the square of this.
MOST_RESPONSES = 2000


@dataclass(frozen=True)
class LearnedHead:
    head: Head
    # By the case's place: for each response, the assessment of a head that was fitted without that prompt.
    out_of_fold: dict[int, list[float]]


@dataclass(frozen=True)
class HeadLearner:
    evaluator: CandidateEvaluator
    backbone: ModelClient

    def calls(self, cases: Sequence[Case]) -> int:
        return most_rewrites(cases) + sum(len(case.sample.responses) for case in cases)

    async def learn(self, skill: Skill, cases: Sequence[Case]) -> list[LearnedHead]:
        """The preference head and the penalty head; neither, if the backbone could read too few of the cases."""
        model, runtime = self.backbone.model, self.evaluator.runtime
        assert isinstance(model, LocalModel)
        prompt = head_prompt(skill, self.backbone)
        seen = [case.model_copy(update={"sample": runtime.visible(as_judged(case.sample))}) for case in cases]
        targets, rewrites = Measure.on(cases).goodness, rewrites_by_place(seen)

        async def read(place: int) -> CaseFeatures | None:
            return await self._read(skill, prompt, seen[place].sample, targets[place], rewrites.get(place, []))

        found = [each async for each in map_in_order(read, range(len(cases)), runtime.concurrency)]
        examples = {place: example for place, example in enumerate(found) if example}
        folds = fold_numbers([cases[place] for place in examples], FOLDS)
        if len(examples) < FEWEST_TO_FIT or len(set(folds)) < 2:
            return []
        learned = []
        fits: dict[HeadKind, FittedRegression] = {
            "preference": _fit_preference([*examples.values()], folds),
            "penalty": fit_penalty([*examples.values()], folds),
        }
        for kind, (linear, out_of_fold) in fits.items():
            known = examples if kind == "preference" else {}
            head = Head(
                kind=kind,
                backbone=model.name,
                revision=model.revision,
                prompt=prompt,
                bias=linear.bias,
                training=tuple(response for place in known for response in _labelled(cases[place])),
                weights=encode(linear.weights),
                centre=encode(linear.centre),
                sketches=encode(np.array([sketch(row - linear.centre) for e in known.values() for row in e.features])),
            )
            learned.append(LearnedHead(head, dict(zip(examples, out_of_fold, strict=True))))
        return learned

    async def _read(
        self, skill: Skill, prompt: HeadPrompt, sample: Sample, targets: Sequence[float], rewrites: Sequence[Rewrite]
    ) -> CaseFeatures | None:
        evaluator, runtime = self.evaluator, self.evaluator.runtime
        texts, count = [*sample.responses, *(each.text for each in rewrites)], len(sample.responses)
        # Asked now, the skill's questions share the features' forward pass. Later they come from the cache.
        questions = tuple(item for item in skill.criteria if item.question and not (item.when or item.unless))
        shared = questions and evaluator.mode == "probe" and runtime.model_name == self.backbone.model.name
        probes = [runtime.judge(skill.with_spec(criteria=questions), sample, "probe")] if shared else []
        try:
            work: list[Awaitable[Any]] = [read_features(self.backbone, prompt, sample, text) for text in texts]
            features = await all_of([*work, *probes])
        except OverBudgetError:
            raise
        except UnscoredError as error:
            evaluator.failures.append(str(error))
            return None
        evaluator.progress.count_case()
        rewritten = dict(zip(rewrites, features[count : len(texts)], strict=True))
        return CaseFeatures(np.array(features[:count]), targets, sample.responses, rewritten)


def head_prompt(skill: Skill, backbone: ModelClient) -> HeadPrompt:
    assert isinstance(backbone.model, LocalModel)
    layers = head_layers(backbone.model.depth)
    return HeadPrompt(system=system_prompt(skill, STYLES["probe"]), question=str(OVERALL.question), layers=layers)


def _fit_preference(examples: Sequence[CaseFeatures], folds: Sequence[int]) -> FittedRegression:
    placed = list(zip(examples, folds, strict=True))
    without = {number: fit_preference([each for each, n in placed if n != number]) for number in set(folds)}
    unseen = [[assessment("preference", output) for output in without[n](each.features)] for each, n in placed]
    return FittedRegression(fit_preference(examples), unseen)


def _labelled(case: Case) -> list[TrainingResponse]:
    words = ("fail", "pass") if len(case.sample.responses) == 1 else ("worse", "better")
    labels = [f"grade {grade:g}" for grade in case.grades or ()] or [words[good] for good in case.correct or ()]
    return [TrainingResponse(case=case.id, label=label) for label in labels]
