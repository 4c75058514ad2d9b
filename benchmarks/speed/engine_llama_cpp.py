"""`probe` on the local engine, beside llama.cpp's server with its prompt cache, on the same tokens and threads.

Make each GGUF file from the same weights with `python scripts/to_gguf.py HUB_ID OUT.gguf F16` (or BF16, or Q8_0).
Build the server for this CPU: conda-forge's uses no AVX.
"""

import asyncio
import json
import math
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Any

import torch

from benchmarks.common import parser
from benchmarks.speed.engine import Clock, agreement, by_judge, lengths, workload
from skillforge.models.local import ReadRequest
from skillforge.models.local.engine import Engine, answer_tokens

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def call(url: str, body: dict[str, Any] | None = None) -> Any:
    request = urllib.request.Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    with DIRECT.open(request, timeout=3600) as reply:
        return json.load(reply)


@contextmanager
def serving(program: str, weights: Path, context: int, flash: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    threads = torch.get_num_threads()
    # One slot, so that each question finds the one before it in the cache.
    flags = f"--host 127.0.0.1 --port {port} -t {threads} -tb {threads} -c {context} -np 1 -ngl 0 -fa {flash}".split()
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen([program, "-m", weights, *flags], stdout=log, stderr=log) as server,
    ):
        try:
            while server.poll() is None:
                with suppress(OSError):
                    call(f"http://127.0.0.1:{port}/health")
                    break
                time.sleep(0.2)
            else:
                log.seek(0)
                raise SystemExit(f"{program} stopped:\n{log.read()[-2000:]}")
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def probe(url: str, tokens: tuple[int, ...], yes: list[int], no: list[int]) -> tuple[float, int]:
    """P(yes), which is 0.5 where neither answer is among the likeliest tokens, and how many tokens were read."""
    body = {"prompt": tokens, "n_predict": 1, "n_probs": 20, "temperature": 0, "cache_prompt": True}
    # The server fails on a token that is half a character. The bias applies after the probabilities are read.
    reply = call(f"{url}/completion", body | {"logit_bias": [[yes[0], 100]]})
    top = [each for step in reply.get("completion_probabilities", []) for each in step["top_logprobs"]]
    said_yes, said_no = (sum(math.exp(each["logprob"]) for each in top if each["id"] in ids) for ids in (yes, no))
    return said_yes / (said_yes + said_no) if said_yes or said_no else 0.5, reply["timings"]["prompt_n"]


async def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--server", default="llama-server", help="llama.cpp's program")
    arguments.add_argument("--gguf", type=Path, action="append", required=True, help="may be repeated")
    options, model, tokenizer, skill, samples = workload(arguments)
    clock, (yes, no, *_) = Clock(), answer_tokens(tokenizer)
    [answers] = [each async for each in by_judge(options.model, skill, [samples], clock)]
    queries = Engine(model, tokenizer, {})._queries([ReadRequest(messages) for messages, _ in answers])[0]
    del model
    # Sorted, which is the best order for the server's cache. Tokenising is on the engine's clock alone.
    prompts, expected = zip(*sorted((query.tokens, answers[key][1]) for key, query in queries.items()), strict=True)
    print(f"{len(samples)} cases ({lengths(samples, tokenizer)})\nengine: {clock}", flush=True)
    # Which kind of attention is quicker depends on the CPU.
    for weights, flash in product(options.gguf, ("on", "off")):
        with serving(options.server, weights, max(map(len, prompts)) + 64, flash) as url:
            probe(url, prompts[0][-2:], yes, no)
            with Clock() as peer:
                found, read = zip(*(probe(url, tokens, yes, no) for tokens in prompts), strict=True)
        print(
            f"{weights.name}, flash attention {flash}: {peer.wall:.1f} s, "
            f"having read {sum(read)} of {sum(map(len, prompts))} tokens; "
            f"the engine is {peer.wall / clock.wall:.2f} times as fast\n"
            f"  {agreement(expected, found)}; {found.count(0.5)} gave no verdict",
            flush=True,
        )


if __name__ == "__main__":
    asyncio.run(main())
