"""`probe` on the local engine, from the judge down, as a share of this CPU's measured matrix-product peak."""

import asyncio
import time

import torch

from benchmarks.common import parser
from benchmarks.speed.engine import Clock, by_judge, lengths, workload
from benchmarks.speed.engine_gpu import useful_flops
from skillforge.models.inference import cpu
from skillforge.models.inference.tree import Query
from skillforge.models.local import ReadRequest
from skillforge.models.local.engine import Engine


@torch.inference_mode()
def peak_flops(dtype: torch.dtype, side: int) -> float:
    """The quickest of several products of random square matrices, by torch's kernel or by the engine's."""
    inputs, plain = torch.randn(side, side).to(dtype), torch.nn.Linear(side, side, bias=False, dtype=dtype)
    layers = [plain, torch.nn.Sequential(plain)]
    if cpu.needs_own_kernels(inputs):
        cpu.pack_weights(layers[1])
    seconds = []
    for layer in layers * 10:
        start = time.perf_counter()
        layer(inputs)
        seconds.append(time.perf_counter() - start)
    return 2 * side**3 / min(seconds)


async def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--side", type=int, default=2048, help="of the matrices that measure the peak")
    options, model, tokenizer, skill, samples = workload(arguments)
    if model.device.type != "cpu":
        arguments.error("this measures a CPU: set SKILLFORGE_DEVICE=cpu, or run engine_gpu.py")
    before, clock = peak_flops(model.dtype, options.side), Clock()
    [answers] = [each async for each in by_judge(options.model, skill, [samples], clock)]
    after = peak_flops(model.dtype, options.side)
    queries: dict[int, Query] = Engine(model, tokenizer, {})._queries([ReadRequest(each) for each, _ in answers])[0]
    reached = useful_flops(model, queries) / clock.wall
    print(f"{len(samples)} cases ({lengths(samples, tokenizer)}): {clock}")
    print(f"peak: {before / 1e9:.0f} GFLOP/s before, {after / 1e9:.0f} after")
    print(f"engine: {reached / 1e9:.3g} useful GFLOP/s, {reached / max(before, after):.1%} of the higher")


if __name__ == "__main__":
    asyncio.run(main())
