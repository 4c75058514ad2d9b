"""Trains a small policy with GRPO against a skill with learned heads, and looks at what the reward was earned by.

`train` evolves the skill on half of PandaLM, trains on that half's prompts, and samples the other half's before and
after. `check` shows those samples, in pairs, to a judge that shares nothing with the reward.
"""

import argparse
import json
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import skillforge
from benchmarks.accuracy.learning import splits
from benchmarks.common import figure, labelled, parser, run_judge
from skillforge.cases import case_row
from skillforge.integrations.trl import Reward
from skillforge.types import Case, Sample

POLICY = "HuggingFaceTB/SmolLM2-135M-Instruct"
BACKBONE = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
GENERATIONS, MOST_TOKENS = 8, 40

Row = dict[str, Any]


def chats(cases: Sequence[Case]) -> list[list[dict[str, str]]]:
    return [[{"role": "user", "content": text}] for text in dict.fromkeys(case.sample.request for case in cases)]


def sample(trainer: Any, reward: Reward, prompts: Sequence[list[dict[str, str]]]) -> list[Row]:
    """One completion a prompt, with its reward there and under the next prompt, which it does not answer."""
    import torch

    tokenizer, texts = trainer.processing_class, []
    torch.manual_seed(0)
    for prompt in prompts:
        given = tokenizer.apply_chat_template(prompt, add_generation_prompt=True, return_tensors="pt")
        made = trainer.model.eval().generate(
            **given.to(trainer.model.device), do_sample=True, top_k=0, max_new_tokens=MOST_TOKENS
        )
        texts.append(tokenizer.decode(made[0, given["input_ids"].shape[1] :], skip_special_tokens=True))
    own, other = (reward(prompts=each, completions=texts) for each in (prompts, [*prompts[1:], prompts[0]]))
    return [
        {"prompt": prompt[0]["content"], "text": text, "reward": here, "elsewhere": there}
        for prompt, text, here, there in zip(prompts, texts, own, other, strict=True)
    ]


def copied(row: Row) -> float:
    """The share of the completion's runs of three words that are in its prompt."""
    prompt, text = (re.findall(r"\w+", row[field].casefold()) for field in ("prompt", "text"))
    known, written = (list(zip(each, each[1:], each[2:], strict=False)) for each in (prompt, text))
    return sum(each in known for each in written) / max(1, len(written))


def show(when: str, rows: Sequence[Row]) -> None:
    words = [row["text"].lower().split() for row in rows]
    print(
        f"{when}: reward {fmean(row['reward'] for row in rows):.2f}, or "
        f"{fmean(row['elsewhere'] for row in rows):.2f} under another prompt; {fmean(map(len, words)):.0f} words; "
        f"{fmean(map(copied, rows)):.0%} copied from the prompt; "
        f"{len({tuple(each[:4]) for each in words})} distinct openings in {len(rows)}",
        flush=True,
    )


def train(options: argparse.Namespace) -> None:
    import torch
    from datasets import Dataset
    from trl import GRPOConfig, GRPOTrainer

    from skillforge.models.local.loading import choose_device

    split = splits(labelled(options.data / "labelled" / "pandalm.jsonl"), 100, seed=0)[0]
    registry, (cases, test) = options.out / "registry", (list(map(case_row, s)) for s in (split.train, split.held_out))
    print(repr(skillforge.evolve("pandalm", cases, test, model=options.model or BACKBONE, registry=registry)))
    reward, log = Reward("pandalm@draft", registry=registry), options.out / "steps.jsonl"
    log.unlink(missing_ok=True)

    def logged(prompts: list[Any], completions: list[Any], **_: Any) -> list[float | None]:
        rewards = reward(prompts=prompts, completions=completions)
        step = {"prompt": prompts[0][0]["content"], "texts": [c[0]["content"] for c in completions], "rewards": rewards}
        with log.open("a", encoding="utf-8") as stream:
            print(json.dumps(step), file=stream)
        return rewards

    settings = GRPOConfig(
        output_dir=str(options.out / "trainer"),
        max_steps=options.steps,
        num_generations=GENERATIONS,
        per_device_train_batch_size=GENERATIONS,
        max_completion_length=MOST_TOKENS,
        learning_rate=options.learning_rate,
        lr_scheduler_type="constant",
        use_cpu=not torch.cuda.is_available(),
        bf16=choose_device()[1] == torch.bfloat16,
        activation_checkpointing=False,
        save_strategy="no",
    )
    prompts = Dataset.from_list([{"prompt": each} for each in chats(split.train)])
    trainer = GRPOTrainer(model=POLICY, reward_funcs=logged, train_dataset=prompts, args=settings)
    show("before", before := sample(trainer, reward, chats(split.held_out)))
    trainer.train()
    show("after", after := sample(trainer, reward, chats(split.held_out)))
    (options.out / "samples.json").write_text(json.dumps({"before": before, "after": after}, indent=1), "utf-8")


def check(options: argparse.Namespace) -> None:
    samples = json.loads((options.out / "samples.json").read_text(encoding="utf-8"))
    pairs = [
        Case(id=n, sample=Sample(prompt=new["prompt"], responses=(new["text"], old["text"])), correct=(True, False))
        for n, (old, new) in enumerate(zip(samples["before"], samples["after"], strict=True))
    ]
    result = run_judge(pairs, "general", options.model, mode="plain", api_base=options.api_base, timeout=3600)
    print(f"the trained policy's completion is preferred in {figure(result)}")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("step", choices=["train", "check"])
    arguments.add_argument("--model", help="default: SmolLM2-360M as the reward's judge, and SmolLM3-3B to check")
    arguments.add_argument("--api-base", help="of the judge that checks")
    arguments.add_argument("--steps", type=int, default=80)
    arguments.add_argument("--learning-rate", type=float, default=2e-5)
    arguments.add_argument("--out", type=Path, default=Path("grpo-out"), help="keeps the skill and every completion")
    options = arguments.parse_args()
    {"train": train, "check": check}[options.step](options)


if __name__ == "__main__":
    main()
