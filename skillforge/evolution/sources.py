"""What a run takes from the registry, and the training prompts that come with it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from skillforge.cases.split import case_key, split_keys
from skillforge.evaluation.measures import metric_for
from skillforge.evolution.earlier_labels import EarlierLabels, current_version
from skillforge.evolution.job import EvolutionJob
from skillforge.evolution.rerun import PriorSkill, own_draft
from skillforge.evolution.search.candidate import MOST_CRITERIA, Candidate
from skillforge.evolution.search.checks import checks_of
from skillforge.evolution.search.strategy import InitialPopulation
from skillforge.judge import Runtime, usable_skills
from skillforge.models import ModelClient
from skillforge.registry import Registered, Registry
from skillforge.skill import Criterion, Skill
from skillforge.skill.skill import OVERALL
from skillforge.types import Case

# Beside it, a check's weight starts at 1 and grows with how sure it is.
_DEFAULT_QUESTION = OVERALL.model_copy(update={"weight": 2.0})
_GRADE = Criterion(id="grade", question="How good is the response?", scale=(1, 5), weight=2.0)


class Sources:
    def __init__(self, registry: Registry, job: EvolutionJob, earlier: EarlierLabels) -> None:
        self._job, name = job, job.domain.name
        current = _prior(found) if (found := current_version(registry, name)) else None
        self.own = None if job.keeps_text else own_draft(registry, name, current)
        self.split = job.split(earlier.trained_on.union(current.trained_on if current else ()), earlier.reserved)
        self.notes = [*earlier.notes, *job.left_out(self.split)]
        seen = job.inherited | split_keys(self.split.train)
        # A label may have been corrected since.
        now = {case_key(case): case for case in self.split.held_out}
        self.old_cases = [
            (
                start.skill,
                [now.get(case_key(c), c) for c in registry.held_out_cases(start) if not c.is_among(seen)],
            )
            for start in (() if job.keeps_text else job.starts)
        ]
        for start in (start for start in job.starts if not job.keeps_text and registry.lacks_cases(start)):
            self.notes.append(f"the held-out cases of {start.skill.label} are not here, so it was not compared on them")
        measured_on = [*self.split.held_out, *(case for _, cases in self.old_cases for case in cases)]
        self._starts = [_prior(start) for start in job.starts]
        self._namesakes = self._fair([each for each in (self.own, current) if each], measured_on)
        others = usable_skills(registry, leave_out=[name]) if job.strategy == "race" else []
        self._others = self._fair([_prior(each) for each in others], measured_on)

    @property
    def incumbent(self) -> PriorSkill | None:
        return next(iter([*self._starts, *self._namesakes]), None)

    @property
    def forerunners(self) -> list[Skill]:
        """The skills that the user had for this job."""
        return [each.skill for each in [*self._starts, *self._namesakes]]

    def baselines(self, result: Skill) -> list[Skill]:
        """`measure` changes nothing, so the skill is not its own baseline."""
        measuring = self._job.strategy == "measure"
        return [each for each in self.forerunners if not (measuring and each.behaviour == result.behaviour)]

    def population(self) -> InitialPopulation:
        graded = metric_for(self._job.cases) == "spearman"
        plain = Skill.create("default", "The plain judge.", "", [_DEFAULT_QUESTION, *[_GRADE] * graded])
        default = Candidate.of(plain, "start", "the default")
        entrants = [Candidate.of(skill, "start", skill.label) for skill in self.forerunners]
        if not self._job.keeps_text:
            # A head belongs to the very text that it was fitted with, and knows its training cases by heart.
            entrants = [replace(each.without_heads(), parents=()) for each in entrants]
        incumbent, *rivals = entrants or [default]
        checks = checks_of([*self.forerunners, *(each.skill for each in self._others)], self._job.allowed)
        return InitialPopulation(incumbent, rivals, checks, default)

    def backbone(self, runtime: Runtime) -> ModelClient | None:
        """The model to learn a head on: the user's choice, or else that of the incumbent's head."""
        backbones, judge = runtime.services.backbones, runtime.services.model
        heads = self.incumbent.skill.heads.values() if self.incumbent else ()
        learns = self._job.strategy == "race" or (self._job.strategy == "gepa" and heads)
        if not (backbones and self._job.head and learns):
            return None
        return backbones.preferred(judge) or next(
            (backbones.exactly(h.backbone, h.revision, judge) for h in heads), None
        )

    def borrowed_prompts(self, winner: Candidate) -> set[str]:
        """The prompts behind every registered skill that the winner, or an ancestor of it, took a part from."""
        origins = {origin for candidate in _family(winner) for origin in candidate.origins.values()}
        used = [s for s in [*self._namesakes, *self._others] if any(each.startswith(s.skill.label) for each in origins)]
        return {key for source in used for key in source.trained_on}

    def _fair(self, offered: Sequence[PriorSkill], measured_on: Sequence[Case]) -> list[PriorSkill]:
        unseen, kept = split_keys(measured_on), []
        for source in offered:
            label = source.skill.label
            if any(source.skill.digest == start.skill.digest for start in self._starts):
                continue
            if unseen & source.trained_on:
                self.notes.append(f"{label} did not compete: it was trained on cases that are held out here")
            elif len(source.skill.criteria) > MOST_CRITERIA:
                self.notes.append(f"{label} did not compete: it has more than {MOST_CRITERIA} criteria")
            else:
                kept.append(source)
        return kept


def _prior(registered: Registered) -> PriorSkill:
    return PriorSkill(registered.skill, registered.trained_on)


def _family(candidate: Candidate) -> Iterator[Candidate]:
    waiting, seen = [candidate], set()
    while waiting:
        if (each := waiting.pop()) not in seen:
            seen.add(each)
            waiting += each.parents
            yield each
