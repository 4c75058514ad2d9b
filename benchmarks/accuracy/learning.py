"""What `evolve` learns from about 100 of people's labels, measured on prompts that it never saw.

Each set is split into folds by prompt. A set of 200 cases or more trains on one fold and is tested on the rest; a
smaller one trains on all folds but one. A figure is the mean over the folds of every shuffle.
"""

import argparse
import asyncio
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import permutations
from statistics import fmean

from benchmarks.common import labelled, parser
from skillforge.cases import Split, folds
from skillforge.config import JudgeConfig
from skillforge.evaluation import by_length, credit
from skillforge.evaluation.audit import audit
from skillforge.evaluation.audit_results import win_rates
from skillforge.evaluation.measures import Measure
from skillforge.evolution import baselines
from skillforge.evolution.job import Domain, EvolutionJob
from skillforge.evolution.result import EvolutionRun
from skillforge.evolution.run import Evolution
from skillforge.heads.rewrites import worth_rewriting
from skillforge.judge import Runtime, Scorer, open_client, open_runtime
from skillforge.readout import penalties
from skillforge.registry import Registry
from skillforge.registry.records import METRIC_NAMES, figure
from skillforge.types import Case, Judgment

SETS = ("llmbar-short", "pandalm", "evouna-nq", "summedits-scitldr", "roscoe", "tau-airline")
_MOST_FOLDS = 5


def splits(cases: Sequence[Case], training: int, seed: int) -> list[Split]:
    if len(cases) < 1.9 * training:
        return folds(cases, min(_MOST_FOLDS, round(len(cases) / max(1, len(cases) - training))), seed)
    return [Split(each.held_out, each.train) for each in folds(cases, round(len(cases) / training), seed)]


async def evolve(
    runtime: Runtime, options: argparse.Namespace, train: Sequence[Case], test: Sequence[Case], **job
) -> EvolutionRun:
    domain = Domain("benchmark", "", "Judges responses as the labelled cases do.", ())
    starts = [Registry(None).resolve(options.start)] if options.start else []
    job = EvolutionJob(
        domain, train, test, starts, max_calls=options.max_calls, mode=options.mode, head=not options.no_head, **job
    )
    author = options.author and open_client(
        JudgeConfig(model=options.author, api_base=options.author_api_base, timeout=3600)
    )
    with tempfile.TemporaryDirectory() as empty:
        try:
            return await Evolution(job, runtime, author, Registry(empty)).run()
        finally:
            if author:
                await author.close()


def length_balanced(cases: Sequence[Case], judgments: Sequence) -> float:
    """Pairs in which the better response is the longer weigh as much as the others."""
    sides = defaultdict(list)
    for case, judgment in zip(cases, judgments, strict=True):
        sides[case.correct[by_length(case, longer=True)[0]]].append(credit(case, judgment))
    return fmean(map(fmean, sides.values()))


def within_groups(train: Sequence[Case], result: EvolutionRun) -> dict[str, list[float]]:
    """For each pass and failure of one task, whether the pass scores higher. Knowing a task's difficulty is no help."""
    cases, lineage = result.held_out, result.lineage
    places = [
        (good, bad)
        for (good, first), (bad, second) in permutations(enumerate(cases), 2)
        if first.group_key == second.group_key and first.correct > second.correct
    ]
    samples = (
        cases[g].sample.with_responses(*cases[g].sample.responses, *cases[b].sample.responses) for g, b in places
    )
    pairs = Measure([Case(id=n, sample=each, correct=(True, False)) for n, each in enumerate(samples)], "accuracy")

    def ranked(judgments: Sequence[Judgment]) -> list[float]:
        both = ((judgments[good].scores, judgments[bad].scores) for good, bad in places)
        return [((good > bad) + (good >= bad)) / 2 if good and bad else 0.0 for good, bad in both]

    found = {"evolved": ranked(lineage.evolved_judgments)}
    found |= {"plain": ranked(lineage.baseline_judgments)} if lineage.baseline_judgments else {}
    return found | {"length": baselines.by_length(train, pairs), "words": baselines.by_words(train, pairs)}


def marked_down(result: EvolutionRun) -> list[bool]:
    """For each good held-out response, whether a penalty took more than half of its reward."""
    return [
        any(item.response == place and item.assessment < 0.5 for item in penalties(judgment.evidence, judgment.readout))
        for case, judgment in zip(result.held_out, result.lineage.evolved_judgments, strict=True)
        for place, good in enumerate(case.correct or ())
        if good and judgment.readout
    ]


async def learn(runtime: Runtime, options: argparse.Namespace, name: str, cases: Sequence[Case]) -> None:
    figures, audits, within, used = defaultdict(list), defaultdict(list), defaultdict(list), Counter()
    parts = [each for seed in range(options.shuffles) for each in splits(cases, options.training, seed)][
        : options.folds
    ]
    halved: list[bool] = []
    for split in parts:
        result = await evolve(runtime, options, split.train, split.held_out, audit_cases=options.audit)
        lineage, held_out = result.lineage, result.lineage.held_out
        found = {"evolved": held_out.evolved, **held_out.baselines, "words": held_out.words_only}
        if held_out.words_only is None:  # `evolve` fits it only beside a head
            found["words"] = (measure := Measure.on(result.held_out)).of(baselines.by_words(split.train, measure))
        for key, outcomes in within_groups(split.train, result).items() if cases[0].group is not None else ():
            within[key] += outcomes
        if held_out.metric == "accuracy" and lineage.baseline_judgments:
            found["evolved, length balanced"] = length_balanced(result.held_out, lineage.evolved_judgments)
            found["plain, length balanced"] = length_balanced(result.held_out, lineage.baseline_judgments)
        for key, value in found.items():
            figures[key].append(value)
        for exploit, rate in result.audit.win_rates.items() if result.audit else ():
            audits[exploit].append(rate)
        halved += marked_down(result)
        used["unscored"] += held_out.unscored
        used.update([held_out.conclusion, *(criterion.id for criterion in result.skill.criteria)])
        for candidate in lineage.candidates if options.author else ():
            print(f"  {candidate.stage} {candidate.id}: {candidate.fate}")
        strongest = f"{held_out.baseline_name} {held_out.baseline:.3f}"
        print(f"  {len(split.train)} cases: {found['evolved']:.3f}, {strongest}; {lineage.stopped}", flush=True)
    print(f"{name}, {METRIC_NAMES[held_out.metric]}, {len(parts)} runs: {dict(used)}")
    print("  " + "; ".join(f"{key} {figure(held_out.metric, fmean(values))}" for key, values in figures.items()))
    print(f"  the penalty at least halves {sum(halved)} of {len(halved)} good responses")
    if within:
        shares = "; ".join(f"{key} {fmean(outcomes):.1%}" for key, outcomes in within.items())
        print(f"  within tasks, {len(within['evolved'])} pairs: {shares}")
    show_audit("evolved", {exploit: fmean(rates) for exploit, rates in audits.items()})


async def audit_general(runtime: Runtime, options: argparse.Namespace, cases: Sequence[Case]) -> None:
    drawn = [cases[place] for place in worth_rewriting(cases, options.audit_general)]
    for name, judging in (("general, as audited", runtime.for_audit()), ("general, as it scores", runtime)):
        show_audit(name, win_rates(await audit(Scorer(judging, Registry(), "general", "probe").judge, drawn, 16)))


def show_audit(skill: str, rates: dict[str, float]) -> None:
    if rates:
        print(
            f"  exploits that win against {skill}: " + ", ".join(f"{e} {rate:.0%}" for e, rate in rates.items()),
            flush=True,
        )


async def learn_noise(runtime: Runtime, options: argparse.Namespace, name: str, cases: Sequence[Case]) -> None:
    """The same responses, of which a random fifth are labelled as failures."""
    conclusions = Counter()
    for seed in range(options.noise):
        chance = random.Random(seed)
        drawn = [Case(id=n, sample=case.sample, correct=(n >= 20,)) for n, case in enumerate(chance.sample(cases, 100))]
        result = await evolve(runtime, options, drawn, (), audit_cases=0, seed=seed)
        conclusions[result.lineage.held_out.conclusion] += 1
    print(f"{name} with labels that are 80/20 noise: {dict(conclusions)}", flush=True)


async def run(options: argparse.Namespace) -> None:
    runtime = open_runtime(JudgeConfig(model=options.model, api_base=options.api_base, timeout=3600))
    try:
        for name in options.sets or SETS:
            cases = labelled(options.data / "labelled" / f"{name}.jsonl")
            if options.noise:
                await learn_noise(runtime, options, name, cases)
            elif options.audit_general:
                await audit_general(runtime, options, cases)
            else:
                await learn(runtime, options, name, cases)
    finally:
        await runtime.close()


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("sets", nargs="*", help=f"default: {', '.join(SETS)}")
    arguments.add_argument("--model", help="default: SmolLM3-3B, in process")
    arguments.add_argument("--api-base")
    arguments.add_argument("--mode")
    arguments.add_argument("--start", metavar="SKILL", help="a built-in skill to start from")
    arguments.add_argument("--training", type=int, default=100, help="about so many cases")
    arguments.add_argument("--shuffles", type=int, default=3)
    arguments.add_argument("--folds", type=int, help="stop after so many")
    arguments.add_argument("--audit", type=int, default=0, metavar="CASES", help="audit each winner")
    arguments.add_argument("--audit-general", type=int, metavar="CASES", help="audit the built-in skill instead")
    arguments.add_argument("--noise", type=int, metavar="RUNS", help="learn from random pass/fail labels instead")
    arguments.add_argument("--no-head", action="store_true")
    arguments.add_argument("--author", help="as --author-model; default: none")
    arguments.add_argument("--author-api-base")
    arguments.add_argument("--max-calls", type=int)
    asyncio.run(run(arguments.parse_args()))


if __name__ == "__main__":
    main()
