"""Whole judgments in the cache, so that a rerun of a file neither builds its prompts nor runs its checks again."""

import sysconfig
from functools import cache
from pathlib import Path

from skillforge.judge.notes import WEIGHTS_FILE
from skillforge.judge.runtime import Runtime
from skillforge.models import Meter
from skillforge.models.cache import request_key
from skillforge.skill import Skill
from skillforge.types import Judgment, Mode, Sample
from skillforge.verifiers.catalogue import BUILT_IN

# These fail a response that runs out of time, which a busy machine can cause and a rerun should mend.
_TIMED = {"code-tests", "final-answer"}


async def judge_or_recall(runtime: Runtime, skill: Skill, sample: Sample, mode: Mode, meter: Meter) -> Judgment:
    model = runtime.services.model
    if model is None or not _is_repeatable(runtime, skill):
        return await runtime.judge(skill, sample, mode, meter)
    identity = await model.metered(meter).identity()
    judge = _release(), identity, runtime.settings, type(runtime.services.sandbox).__name__, mode
    key = request_key(judge, skill.label, skill.digest, skill.behaviour, sample)
    if found := model.cache.get(key):
        requests, line = found
        meter.note_recalled(requests)
        return Judgment.model_validate_json(line).model_copy(update={"usage": meter.usage})
    earlier = meter.requests
    judgment = await runtime.judge(skill, sample, mode, meter)
    # A checker that only ran out of time on a busy machine counts as broken too, and each run should warn of one.
    if judgment.status == "ok" and not any(step.failure for step in judgment.trace):
        model.cache.put(key, [meter.requests - earlier, judgment.model_dump_json()])
    return judgment


def _is_repeatable(runtime: Runtime, skill: Skill) -> bool:
    """The key cannot hold a folder of documents, another model's weights, or another package's code."""
    services = runtime.services
    named = {criterion.verifier for criterion in skill.criteria if criterion.verifier}
    # A head's revision is in the digest, but only running it finds out whether a folder still holds those weights.
    if skill.heads:
        return False
    return not (services.search or services.nli or services.reward or named & _TIMED) and named <= BUILT_IN.keys()


@cache
def _release() -> str:
    """Any edit of skillforge, or upgrade of a library, may change a check, whatever the version numbers say."""
    files = [*sorted(Path(__file__).parents[1].rglob("*.py")), WEIGHTS_FILE, Path(sysconfig.get_path("purelib"))]
    return request_key([(status.st_size, status.st_mtime_ns) for status in map(Path.stat, filter(Path.exists, files))])
