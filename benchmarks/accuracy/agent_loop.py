"""`plain`, `inject` and `agent` on generated pairs that a line of code settles, with SmolLM3-3B behind llama.cpp.

Run `scripts/setup-server --3b` first, and put a llama-server that is built for this CPU on PATH: conda-forge's uses no
AVX. A run that was stopped resumes from the cache. So few pairs rank nothing: this shows whether the loop works, and
what it costs.
"""

import argparse
import random
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from skillforge import Judge
from skillforge.evaluation import Evaluation
from skillforge.judge.agent import REPEATED
from skillforge.judge.tools import FINAL_ANSWER
from skillforge.types import Case, Judgment, Sample, Step
from tests.support.llama import SERVER_HOME, llama_server

MODES = ("plain", "inject", "agent")
WEIGHTS = "smollm3-3b.gguf"
# The address is part of the cache's key, so a spare port would never resume.
PORT = 18317
# Thinking takes minutes a reply on a CPU.
NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}
MOST_TOKENS = 700

# A question, its answer, and a step that leads to a wrong answer which looks as likely.
Problem = tuple[str, int, int]


def product(chance: random.Random) -> Problem:
    first, second = chance.randint(1234, 9876), chance.randint(1234, 9876)
    return f"What is {first} times {second}?", first * second, 900


def remainder(chance: random.Random) -> Problem:
    base, power = chance.randint(3, 19), chance.randint(20, 60)
    return f"What is the remainder when {base} to the power {power} is divided by 1009?", pow(base, power, 1009), 6


def letters(chance: random.Random) -> Problem:
    text = "".join(chance.choices("abr", k=48))
    return f"How many times does the letter r occur in {text}?", text.count("r"), 1


def days(chance: random.Random) -> Problem:
    start, span = date(2001, 1, 1) + timedelta(chance.randrange(5000)), chance.randint(1100, 4000)
    return f"How many days after {start} is {start + timedelta(span)}?", span, 2


def digits(chance: random.Random) -> Problem:
    power = chance.randint(50, 99)
    return f"What is the sum of the decimal digits of 3 to the power {power}?", sum(map(int, str(3**power))), 9


def primes(chance: random.Random) -> Problem:
    low = chance.randrange(1000, 5000)
    found = sum(all(number % factor for factor in range(2, number)) for number in range(low, low + 201))
    return f"How many primes are there from {low} to {low + 200}?", found, 1


KINDS: Sequence[Callable[[random.Random], Problem]] = (product, remainder, letters, days, digits, primes)


def make_pairs(count: int, seed: int) -> list[Case]:
    """The two answers differ only in the number, and the wrong one is as often above as below."""
    chance, cases = random.Random(seed), []
    for number in range(count):
        turn, place = divmod(number, len(KINDS))
        question, right, step = KINDS[place](chance)
        wrong = abs(right + step * (-1) ** (turn + place))
        wrong += step * (wrong == right)
        sample = Sample(prompt=question, responses=(f"The answer is {right}.", f"The answer is {wrong}."))
        cases.append(Case(id=f"{KINDS[place].__name__}-{seed}-{turn}", sample=sample, correct=(True, False)))
    return cases


def figures(result: Evaluation) -> dict[str, str]:
    """Shares are of passes, each one order of one pair. A pass whose first request failed is not among them."""
    steps = [(index, step) for index, judgment in enumerate(result.judgments) for step in judgment.trace if step.shown]

    def passes(wanted: Callable[[Step], bool]) -> int:
        return len({(index, step.shown) for index, step in steps if wanted(step)})

    usage, (low, high), total = result.tally.usage, result.interval, passes(lambda _: True)
    return {
        "accuracy": f"{result.accuracy:.1%} ({low:.0%} to {high:.0%})",
        "unscored": str(result.tally.unscored),
        "calls": str(usage.model_calls),
        "cached": str(usage.cached_calls),
        "tokens in": str(usage.input_tokens),
        "tokens out": str(usage.output_tokens),
        "used a tool": f"{passes(lambda step: step.kind == 'tool' and step.summary != FINAL_ANSWER)} of {total}",
        "repeated a call": f"{passes(lambda step: step.detail == REPEATED)} of {total}",
        "forced": f"{passes(lambda step: step.kind == 'forced')} of {total}",
    }


def run(judge: Judge, cases: Sequence[Case], record: Path) -> Evaluation:
    """A pair at a time, each added to `record`. The cache keeps no token counts, so a resumed run finds them there."""
    lines = record.read_text(encoding="utf-8").splitlines() if record.exists() else []
    earlier = [Judgment.model_validate_json(line) for line in reversed(lines)]
    judgments = []
    for case in cases:
        judgment = judge.compare(case.sample.request, *case.sample.responses).model_copy(update={"id": case.id})
        same = (old for old in earlier if old.model_copy(update={"usage": judgment.usage}) == judgment)
        if judgment.usage.cached_calls and (paid := next(same, None)):
            judgment = paid
        else:
            with record.open("a", encoding="utf-8") as stream:
                stream.write(judgment.model_dump_json() + "\n")
        print(f"{judgment.mode}, {case.id}: {judgment.scores or judgment.reason}", flush=True)
        judgments.append(judgment)
    return Evaluation(cases, judgments, [0.0] * len(cases))


def main(arguments: Sequence[str] | None = None) -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--pairs", type=int, default=12)
    flags.add_argument("--seed", type=int, default=0)
    flags.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    flags.add_argument("--skill", default="general")
    flags.add_argument("--model", default="hosted_vllm/SmolLM3-3B")
    flags.add_argument("--api-base", help="a server that is running already; default: start llama.cpp's")
    flags.add_argument("--tool-calls", choices=["auto", "native", "json"], default="auto")
    flags.add_argument("--threads", type=int, default=2)
    flags.add_argument("--record", type=Path, default=SERVER_HOME / "agent_loop.jsonl", help="for every judgment")
    given = flags.parse_args(arguments)
    if not (given.api_base or (SERVER_HOME / WEIGHTS).exists()):
        flags.error("the model is missing; run scripts/setup-server --3b")

    cases, table = make_pairs(given.pairs, given.seed), {}
    given.record.parent.mkdir(parents=True, exist_ok=True)
    with nullcontext(given.api_base) if given.api_base else llama_server(WEIGHTS, PORT, given.threads) as address:
        options: dict[str, Any] = {"api_base": address, "extra_body": NO_THINKING, "timeout": 1800, "concurrency": 1}
        options |= {"max_tokens": MOST_TOKENS, "tool_calls": given.tool_calls}
        for mode in given.modes:
            with Judge(given.skill, given.model, mode=mode, **options) as judge:
                table[mode] = figures(run(judge, cases, given.record))
    print(f"\n{len(cases)} pairs, each in both orders\n\n| | {' | '.join(table)} |\n{'|---' * (len(table) + 1)}|")
    for name in next(iter(table.values())):
        print(f"| {name} | {' | '.join(column[name] for column in table.values())} |")
    print(f"\nEvery judgment, with its analysis and tool calls: {given.record}")


if __name__ == "__main__":
    main()
