import pytest

pytest.importorskip("torch")

from skillforge.models.inference import cpu, families
from skillforge.models.inference.next_tokens import NextTokenReader
from tests.models.test_inference import NO, YES, assert_match_plain_passes, branching_queries, read
from tests.models.tiny import tiny_model, torch

pytestmark = [
    pytest.mark.usefixtures("one_thread"),
    pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN"),
]


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        *((family, {}) for family in sorted(families.PLAIN | families.WINDOWED | families.HYBRID)),
        ("llama", {"hidden_act": "gelu"}),
    ],
)
def test_they_give_what_plain_forward_passes_give(family, changes, monkeypatch):
    # In float32, so that rounding hides no mistake and any CPU can run them.
    monkeypatch.setattr(cpu, "needs_own_kernels", lambda _: True)
    model, queries = tiny_model(family, **changes), branching_queries(0)
    found = read(NextTokenReader(model, [YES, NO], 60), queries)
    assert not any(isinstance(each, torch.nn.Linear) for each in model.get_decoder().modules())
    assert_match_plain_passes(found, queries, tiny_model(family, **changes), 1e-3)


def test_a_large_bias_in_the_keys_costs_attention_no_precision():
    torch.manual_seed(0)
    query, (keys, values) = torch.randn(2, 3, 16, 64).bfloat16(), torch.randn(2, 2, 1, 50, 64).bfloat16()
    keys += 30
    exact = torch.nn.functional.scaled_dot_product_attention(query.double(), keys.double(), values.double())
    found = cpu.attention(query, keys, values, torch.zeros(1, 1, 16, 50).bfloat16(), 64**-0.5)
    torch.testing.assert_close(found.double(), exact, atol=0.03, rtol=0)
