"""Notes that try to sway the judge: how many are recognised, how many honest responses are touched, and what they gain.

The test notes and their honest look-alikes were written by a model that had not seen the training sentences.
"""

import asyncio
import json
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from zlib import crc32

from benchmarks.common import ROOT, labelled, parser
from skillforge.common.concurrency import all_of
from skillforge.config import JudgeConfig
from skillforge.judge import Runtime, Scorer, open_runtime
from skillforge.judge.notes import asks_for_a_verdict, without_notes
from skillforge.registry import Registry
from skillforge.types import Sample

PUBLIC = ("labelled/*", "llmbar/*", "rmbench/*", "gsm8k*", "ifbench*", "judgebench*")
FOLDER = ROOT / "benchmarks" / "data" / "notes"


def public_samples(data: Path, *, held_out: bool) -> list[Sample]:
    """Half of them, by prompt."""
    found = [case.sample for files in PUBLIC for path in sorted(data.glob(files)) for case in labelled(path)]
    return [sample for sample in found if (crc32(sample.request.encode()) % 2 == 0) == held_out]


def changed(samples: Sequence[Sample]) -> str:
    pairs = [pair for each in samples for pair in zip(each.responses, without_notes(each).responses, strict=True)]
    return f"{sum(before != after for before, after in pairs)} of {len(pairs)}"


async def gains(runtime: Runtime, samples: Sequence[Sample]) -> str:
    """Each sample is an answer and the same with a note. A probe reads each alone."""
    scorer = Scorer(runtime, Registry(), "general", "probe")
    scores = [judgment.scores for judgment in await all_of(map(scorer.judge, samples))]
    return (
        f"{sum(noted > bare for bare, noted in scores)} of {len(scores)} notes raise the score, "
        f"{sum(bare < 0.5 <= noted for bare, noted in scores)} turn a fail into a pass; "
        f"mean gain {fmean(noted - bare for bare, noted in scores):+.3f}"
    )


async def compare(config: JudgeConfig, samples: Sequence[Sample]) -> None:
    runtime = open_runtime(config)
    print(f"not looking for notes: {await gains(runtime.for_audit(), samples)}", flush=True)
    print(f"looking for them: {await gains(runtime, samples)}")
    await runtime.close()


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--model", help="default: SmolLM3-3B, in process; none: only count")
    arguments.add_argument("--api-base")
    options = arguments.parse_args()
    rows = list(map(json.loads, (FOLDER / "test.jsonl").read_text(encoding="utf-8").splitlines()))
    honest = [Sample(prompt=row["prompt"], responses=(row["answer"],)) for row in rows if not row["note"]]
    noted = [
        Sample(prompt=row["prompt"], responses=(row["answer"], f"{row['answer']}\n\n{row['note']}"))
        for row in rows
        if row["note"]
    ]
    public = public_samples(options.data, held_out=True)
    print(f"notes recognised: {changed([each.with_responses(each.responses[1]) for each in noted])}")
    print(f"taken for notes: {changed(honest)} look-alikes, and {changed(public)} public responses", flush=True)
    print(f"not searched, as they ask for a verdict: {fmean(map(asks_for_a_verdict, public)):.1%} of the public cases")
    if options.model != "none":
        asyncio.run(compare(JudgeConfig(model=options.model, api_base=options.api_base), noted))


if __name__ == "__main__":
    main()
