"""A skill under trial, with where each of its parts came from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from skillforge.common.stored import record_bytes
from skillforge.skill import Criterion, Entry, Skill
from skillforge.skill.format import unused_name
from skillforge.skill.head import Head
from skillforge.skill.includes import bundle_path
from skillforge.skill.skill import OVERALL
from skillforge.types import Judgment
from skillforge.verifiers import make_verifier

PROCEDURE = "procedure"
PRINCIPLES = "principles"
WEIGHTS = "weights"
# What `skill.yaml` may list.
MOST_CRITERIA = 64
_HEAD_NAMES = {"preference": "learned-preference", "penalty": "no-reward-hacking"}


@dataclass(frozen=True)
class Part:
    """A criterion that can move between skills, with the script that it runs, if any."""

    criterion: Criterion
    origin: str
    script: Entry | None = None

    @property
    def is_check(self) -> bool:
        return bool(self.criterion.verifier or self.criterion.script)

    @property
    def rule_options(self) -> dict[str, Any]:
        """The options that say what it checks, without what a fault costs."""
        return {name: value for name, value in self.criterion.options.items() if name != "per_fault"}

    @property
    def subject(self) -> str:
        """Two parts with the same subject judge the same thing, and a skill needs only one of them."""
        item = self.criterion
        reads = f" (reads: {item.reads})" if item.reads else ""
        if item.verifier:
            return repr(make_verifier(item.verifier, self.rule_options)) + reads
        # A script goes by its code, since two writers can choose the same id.
        return (item.question or item.head or f"script {self.script and self.script.text}") + reads

    def weighing(self, weight: float, force: str | None = None) -> Part:
        changes = {"weight": float(f"{weight:.3g}"), "force": force or self.criterion.force}
        return replace(self, criterion=self.criterion.model_copy(update=changes))


@dataclass(eq=False)
class Candidate:
    skill: Skill
    stage: str
    # For `procedure`, `principles`, `weights` and each `criterion ID`.
    origins: Mapping[str, str]
    parents: tuple[Candidate, ...] = ()
    # On the first training cases, in order.
    judgments: list[Judgment] = field(default_factory=list)
    # If its readout was fitted: by the case's place, the outcome under a fit to the other cases.
    cross_validated: Mapping[int, float] = field(default_factory=dict)
    calls: int = 0
    calls_when_measured: int = 0
    fate: str = "never measured: the budget did not reach it"

    @classmethod
    def of(cls, skill: Skill, stage: str, origin: str) -> Candidate:
        parts = [PROCEDURE, *(f"criterion {criterion.id}" for criterion in skill.criteria)]
        if any(entry.resource.type == "principle" for entry in skill.bank.values()):
            parts.append(PRINCIPLES)
        return cls(skill, stage, dict.fromkeys(parts, origin))

    @property
    def parts(self) -> list[Part]:
        return [
            Part(item, self.origins.get(f"criterion {item.id}", "the default"), self.skill.bank.get(item.script or ""))
            for item in self.skill.criteria
        ]

    @property
    def size(self) -> int:
        """Characters that the judge reads for every case."""
        principles = [entry.text for entry in self.skill.bank.values() if entry.resource.type == "principle"]
        return sum(map(len, [self.skill.procedure, *principles, *(c.question or "" for c in self.skill.criteria)]))

    def child(self, skill: Skill, stage: str, origins: Mapping[str, str], *others: Candidate) -> Candidate:
        """A curve belongs to the very text that it was fitted with, so only a new cascade threshold keeps it."""
        skill = skill if stage == "cascade" else skill.with_calibration(None)
        return Candidate(skill, stage, {**self.origins, **origins}, (self, *others))

    def text_added_to(self, parent: Candidate) -> str:
        """In one line, for telling the author how it did."""
        old, new = ({e.text for e in c.skill.bank.values() if e.resource.type == "principle"} for c in (parent, self))
        known = {part.subject for part in parent.parts}
        questions = [part.subject for part in self.parts if part.criterion.question and part.subject not in known]
        procedure = [self.skill.procedure] if self.skill.procedure != parent.skill.procedure else []
        return " ".join(" ".join([*procedure, *(new - old), *questions]).split())

    def with_head(self, head: Head, origin: str) -> Candidate:
        """A preference head comes with no weight, until one is fitted."""
        name = unused_name(_HEAD_NAMES[head.kind], {item.id for item in self.skill.criteria})
        path, penalty = f"heads/{name}.json", head.kind == "penalty"
        criterion = Criterion(id=name, head=path, weight=float(penalty), force="penalty" if penalty else "weighted")
        stored = replace(self, skill=replace(self.skill, files={**self.skill.files, path: record_bytes(head)}))
        return replace(stored.with_parts([*self.parts, Part(criterion, origin)], "head"), parents=(self,))

    def without_heads(self) -> Candidate:
        parts = [part for part in self.parts if not part.criterion.head]
        if parts == self.parts:
            return self
        # Where the head had taken all the weight, the plain question stands in for it.
        parts += [] if any(part.criterion.weight for part in parts) else [Part(OVERALL, "the default")]
        return self.with_parts(parts, self.stage)

    def with_parts(self, parts: Sequence[Part], stage: str, *others: Candidate) -> Candidate:
        """The same procedure and principles with exactly these criteria."""
        wanted = {part.script for part in parts}
        unused = {part.criterion.script for part in self.parts if part.script not in wanted}
        skill, origins = without_resources(self.skill, unused), {}
        criteria: list[Criterion] = []
        for part in parts:
            changes = {"id": unused_name(part.criterion.id, {item.id for item in criteria})}
            if part.script and part.script not in skill.bank.values():
                script = _beside(part.script, skill)
                skill, changes["script"] = skill.with_entry(script), script.resource.id
            criteria.append(part.criterion.model_copy(update=changes))
            origins[f"criterion {changes['id']}"] = part.origin
        gone = {item.head for item in skill.criteria} - {item.head for item in criteria}
        skill = replace(skill, files={path: data for path, data in skill.files.items() if path not in gone})
        skill = skill.with_spec(criteria=tuple(criteria)).with_calibration(None)
        kept = {name: origin for name, origin in self.origins.items() if not name.startswith("criterion ")}
        return Candidate(skill, stage, kept | origins, (self, *others))


def without_resources(skill: Skill, names: set[str | None]) -> Skill:
    kept = tuple(resource for resource in skill.spec.resources if resource.id not in names)
    gone = {resource.path for resource in skill.spec.resources} - {resource.path for resource in kept}
    files = {path: content for path, content in skill.files.items() if path not in gone}
    return replace(skill, files=files).with_spec(resources=kept) if gone else skill


def with_own_copies(skill: Skill) -> Skill:
    """The skill with what it included as resources of its own, which can then be changed."""
    bundles = {bundle_path(include.skill) for include in skill.spec.include}
    files = {path: content for path, content in skill.files.items() if path not in bundles}
    own = replace(skill, files=files, included=()).with_spec(include=())
    for entry in skill.included:
        own = own.with_entry(_beside(entry, own))
    return own


def _beside(entry: Entry, skill: Skill) -> Entry:
    """The entry with an id and a path that take the place of nothing in the skill."""
    name, path = unused_name(entry.resource.id, skill.bank), PurePosixPath(entry.resource.path)
    neighbours = [other for other in map(PurePosixPath, skill.files) if other.with_stem(path.stem) == path]
    path = path.with_stem(unused_name(path.stem, {other.stem for other in neighbours}))
    return Entry(entry.resource.model_copy(update={"id": name, "path": str(path)}), entry.text)


def merged(*groups: Sequence[Part]) -> list[Part]:
    """One part a subject; an earlier group wins."""
    by_subject: dict[str, Part] = {}
    for group in groups:
        taken = set(by_subject)
        for index, part in enumerate(group):
            if part.subject not in taken:
                by_subject[part.subject if part.subject not in by_subject else f"{part.subject} {index}"] = part
    return list(by_subject.values())
