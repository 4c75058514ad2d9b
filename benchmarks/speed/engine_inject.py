"""`inject` on the local engine: all cases at once, against one at a time."""

import asyncio
from collections.abc import Sequence
from statistics import fmean

from benchmarks.common import parser
from benchmarks.speed.engine import HELLO, Clock, workload
from skillforge.common.concurrency import all_of
from skillforge.config import JudgeConfig
from skillforge.judge import open_runtime
from skillforge.skill import Skill
from skillforge.types import Judgment, Sample


async def judge(source: str, skill: Skill, batches: list[Sequence[Sample]], max_tokens: int | None) -> tuple:
    """Only loading is left off the clock."""
    runtime = open_runtime(JudgeConfig(model=f"local/{source}", max_tokens=max_tokens, cache=False))
    await runtime.services.model.model.likelihood(HELLO, "Hello.")
    judgments: list[Judgment] = []
    with Clock() as clock:
        for samples in batches:
            judgments += await all_of(runtime.judge(skill, sample, "inject") for sample in samples)
    await runtime.close()
    valid, tokens = sum(each.status == "ok" for each in judgments), sum(each.usage.output_tokens for each in judgments)
    print(
        f"{len(batches[0])} at a time: {clock}; {valid} of {len(judgments)} valid; {tokens} tokens written", flush=True
    )
    return clock, judgments


async def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--responses", type=int, choices=range(1, 5), default=1, help="for each case")
    arguments.add_argument("--max-tokens", type=int)
    options, model, _, skill, samples = workload(arguments)
    del model  # each runtime loads its own
    samples = [sample.with_responses(*sample.responses[: options.responses]) for sample in samples]
    together, found = await judge(options.model, skill, [samples], options.max_tokens)
    alone, expected = await judge(options.model, skill, [[sample] for sample in samples], options.max_tokens)
    same = sum(a.status == "ok" and a.evidence == b.evidence for a, b in zip(found, expected, strict=True))
    print(f"{alone.wall / together.wall:.1f} times as fast; valid with the same evidence in {same} of {len(found)}")
    scored = [(a.scores, b.scores) for a, b in zip(found, expected, strict=True) if a.scores and b.scores]
    gaps = [abs(a - b) for both in scored for a, b in zip(*both, strict=True)] or [0.0]
    print(f"{sum(map(bool, gaps))} scores differ; the mean gap is {fmean(gaps):.3f}, and the largest {max(gaps):.3f}")


if __name__ == "__main__":
    asyncio.run(main())
