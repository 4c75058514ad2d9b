"""What the Python adapters share: a judge, here or on a server, behind the failure policy."""

import os
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, Self

from skillforge.api.options import PathName, judge_config, skill_reference
from skillforge.cases.columns import NO_COLUMN
from skillforge.cases.materials import flattened, named_columns
from skillforge.cases.reasoning import reasoning_mode
from skillforge.common.wording import public
from skillforge.errors import InputError
from skillforge.integrations.remote import RemoteScorer
from skillforge.integrations.training import FailurePolicy, Rewarded, Rewarder, Rollout
from skillforge.integrations.training.rewarder import criteria_needing_runs
from skillforge.judge.background import BackgroundRunner, JudgmentSource
from skillforge.judge.needs import needed_materials
from skillforge.judge.scorer import Identity, Scorer
from skillforge.registry import Registry

SkillName = str | os.PathLike[str] | None


class TrainerReward:
    @public
    def __init__(
        self,
        skill: SkillName,
        policy: FailurePolicy,
        *,
        server: str | None = None,
        policy_reasons: bool = False,
        judge_reasoning: bool = False,
        reference_column: str | None = None,
        checklist_column: str | None = None,
        tests_column: str | None = None,
        rubric_column: str | None = None,
        constraints_column: str | None = None,
        concurrency: int | None = None,
        timeout: float | None = None,
        registry: PathName | None = None,
        **judge_options: Any,
    ) -> None:
        asked = judge_config(concurrency=concurrency, timeout=timeout, **judge_options)
        config = asked.with_project_defaults()
        self._runner: BackgroundRunner[JudgmentSource]
        if server is not None:
            if given := sorted(
                name for name, value in {"registry": registry, **judge_options}.items() if value is not None
            ):
                raise InputError(f"{', '.join(given)} cannot be set beside `server`; give it to `skillforge serve`.")
            remote = RemoteScorer(server, config.concurrency, config.timeout)
            self._runner, needs = _connect(remote, skill), remote.identity.needs
            needs_runs = remote.identity.needs_runs
        elif skill:
            local = Scorer.open(asked, Registry(registry), skill_reference(skill))
            self._runner, needs = BackgroundRunner(local), needed_materials(local)
            needs_runs = criteria_needing_runs(local.skills)
        else:
            raise InputError("a reward needs `skill`, or `server`: the address of `skillforge serve`.")
        columns = {"reference": reference_column, "checklist": checklist_column, "tests": tests_column}
        columns |= {"rubric": rubric_column, "constraints": constraints_column}
        self._named = {material: name for material, name in columns.items() if name}
        reasoning = reasoning_mode(policy_reasons=policy_reasons, judge_reasoning=judge_reasoning)
        self._rewarder = Rewarder(policy, reasoning, config.concurrency, needs, needs_runs, self._named)

    @property
    def skill(self) -> str:
        """The skill as it was resolved, such as `general@1.0.0`."""
        return self._identity.skill

    @property
    def digest(self) -> str | None:
        return self._identity.digest

    @property
    def counts(self) -> dict[str, int]:
        """This process's responses so far, by status: scored, unscored, abstained, too_long and empty."""
        return {str(status): count for status, count in self._rewarder.policy.counts.items()}

    def close(self) -> None:
        self._runner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _identity(self) -> Identity:
        return self._runner.source.identity

    def _submit(self, rollouts: Sequence[Rollout]) -> Future[list[Rewarded]]:
        rewarder = self._rewarder
        for material, name in self._named.items():
            given = {column: None for rollout in rollouts for column in flattened(dict(rollout.columns))}
            if rollouts and name != NO_COLUMN and not named_columns(given, name):
                raise InputError(f'{material}_column is "{name}", but the trainer passed only: {", ".join(given)}.')
        return self._runner.submit(lambda source: rewarder.reward(source.judge, rollouts))


def _connect(remote: RemoteScorer, skill: SkillName) -> BackgroundRunner[RemoteScorer]:
    runner = BackgroundRunner(remote)
    runner.submit(RemoteScorer.pin).result()
    served, digest = remote.identity.skill, remote.identity.digest
    name = served.partition("@")[0]
    if skill not in (None, served, name, digest, f"{name}@{digest}"):
        raise InputError(f"the server scores with {served}, not {skill}. Serve that skill, or leave `skill` out.")
    return runner
