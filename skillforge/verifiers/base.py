"""The seam for checks written in code."""

import logging
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar

from skillforge.errors import UnscoredError
from skillforge.models import Meter, ModelClient
from skillforge.models.backbones import Backbones
from skillforge.models.classifiers import EntailmentClient, RewardClient
from skillforge.sandbox import Execution, Sandbox
from skillforge.types import Frozen, Sample
from skillforge.verifiers.search import Search

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finding:
    assessment: float
    observation: str


@dataclass(frozen=True)
class Services:
    """What a verifier may use. `model` is None under `--model none`.

    The user chooses all of these. A skill cannot, so it can name no folder to read and no host to call.
    """

    model: ModelClient | None
    sandbox: Sandbox
    search: Search | None = None
    nli: EntailmentClient | None = None
    reward: RewardClient | None = None
    backbones: Backbones | None = None
    warned: set[str] = field(default_factory=set, compare=False, repr=False)
    script_results: dict[str, Execution] = field(default_factory=dict, compare=False, repr=False)

    @property
    def meter(self) -> Meter:
        """Models of every kind count on the same one."""
        client = self.model or self.nli or self.reward or self.backbones
        return client.meter if client else Meter()

    def metered(self, meter: Meter) -> "Services":
        return replace(
            self,
            model=self.model and self.model.metered(meter),
            nli=self.nli and self.nli.metered(meter),
            reward=self.reward and self.reward.metered(meter),
            backbones=self.backbones and self.backbones.metered(meter),
        )

    def warn_once(self, message: str) -> None:
        if message not in self.warned:
            self.warned.add(message)
            log.warning(message)

    async def close(self) -> None:
        self.sandbox.close()
        for service in (self.model, self.search, self.nli, self.reward, self.backbones):
            if service:
                await service.close()


class BrokenCheckerError(UnscoredError):
    """The checker fails whatever the response, so it gives no evidence."""

    failure = "broken_checker"


class Verifier(Frozen):
    """A verifier's fields are its `options` in `skill.yaml`. One that cannot answer raises `UnscoredError`."""

    # It compares the responses, so it is skipped for one alone.
    relative: ClassVar[bool] = False
    # A policy can farm this signal, so evolution uses it only when asked to.
    opt_in: ClassVar[bool] = False
    # That it applies says what kind of task this is, which lets `--skill auto` choose without a model.
    marks_task: ClassVar[bool] = False
    # It is given each `Run` whole. Any other verifier gets the final reply, unless its criterion says otherwise.
    reads_runs: ClassVar[bool] = False

    @property
    def pays_for_refusing(self) -> bool:
        """Whatever the request. Any policy can earn that, so evolution wants a wider lead before it adds the check."""
        return False

    def estimated_calls(self, responses: int, services: Services) -> int:
        """Model requests for one case, for planning a budget."""
        return 0

    def usable_with(self, services: Services) -> bool:
        """Whether the user gave it what it needs, such as a reward model. Evolution tries only those that are."""
        return True

    def marks(self, task: Sample) -> bool:
        """For `--skill auto`: this is its kind of task, even if the case gives it nothing to check."""
        return False

    async def applies(self, task: Sample, services: Services) -> bool:
        """`task` has its responses blanked, so no response can make a check go away."""
        return True

    async def left_unchecked(self, task: Sample, services: Services) -> list[str]:
        """What the case asks for that this verifier could not read."""
        return []

    @abstractmethod
    async def check(self, sample: Sample, services: Services) -> list[Finding]:
        """One finding a response, in order."""


def standing_instructions(task: Sample) -> list[str]:
    turns = () if isinstance(task.prompt, str) else task.prompt
    return [turn.content or "" for turn in turns if turn.role in ("system", "developer")]


def without_responses(sample: Sample) -> Sample:
    return sample.with_responses("")
