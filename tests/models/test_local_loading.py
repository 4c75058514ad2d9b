"""What is known and said before a local model is loaded, and which weights are meant."""

import shutil

import pytest

pytest.importorskip("torch")

from skillforge.errors import ModelSetupError
from skillforge.models.base import ModelOptions
from skillforge.models.local import LocalModel, capacity, loading
from tests.models.tiny import tiny_model, tiny_tokenizer, torch, transformers

pytestmark = pytest.mark.usefixtures("one_thread")

OLD, NEW = "a" * 40, "b" * 40
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def float32_cpu(monkeypatch):
    monkeypatch.setenv("SKILLFORGE_DEVICE", "cpu")
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The hub's cache, holding two commits of `lab/tiny`. Nothing can be fetched."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    repository = tmp_path / "models--lab--tiny"
    for commit, layers in ((OLD, 1), (NEW, 2)):
        save(repository / "snapshots" / commit, num_hidden_layers=layers)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(NEW)
    return repository / "snapshots"


def save(folder, **changes):
    tiny_model(**changes).save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return folder


def local(source):
    return LocalModel(str(source), ModelOptions())


def load(source):
    return loading.load_chat_model(local(source)._weights)[0]


def describe_a_large_model(snapshot):
    """8.0 billion weights, of which none is on disk."""
    (snapshot / "model.safetensors").unlink()
    shape = {"vocab_size": 128_256, "intermediate_size": 14_336, "num_key_value_heads": 8}
    transformers.LlamaConfig(**shape, dtype="bfloat16").save_pretrained(snapshot)


def test_a_model_too_large_for_memory_is_refused_before_its_download(hub, monkeypatch, caplog):
    describe_a_large_model(hub / NEW)
    monkeypatch.setattr(capacity, "free_memory", lambda device: 8e9)
    with pytest.raises(ModelSetupError, match=r"lab/tiny needs about 36.9 GB .* 8.0 GB is free. Use a server"):
        load("lab/tiny")
    assert "downloading" not in caplog.text


def test_the_download_and_the_wait_are_said_beforehand(hub, monkeypatch, caplog):
    describe_a_large_model(hub / NEW)
    monkeypatch.setattr(capacity, "free_memory", lambda device: 1e12)
    monkeypatch.setattr(capacity, "_flops", lambda dtype: 1e11)
    monkeypatch.setattr(loading.Weights, "read_model", lambda *_: caplog.text)
    said = load("lab/tiny")
    assert "downloading lab/tiny (16.1 GB)" in said and "about 38 s for each response" in said
    assert local("lab/tiny").seconds_to_read(2000) == pytest.approx(378, abs=1)


def test_a_quick_model_on_disk_loads_without_a_word(hub, monkeypatch, caplog):
    monkeypatch.setattr(capacity, "_flops", lambda dtype: 1e11)
    assert load("lab/tiny").dtype == torch.float32
    assert not [record for record in caplog.records if record.name.startswith("skillforge")]


@pytest.mark.parametrize(("limit", "free"), [("max", 8e9), ("2000000000", 1.6e9), ("99000000000", 8e9)])
def test_a_containers_limit_counts_less_what_it_uses(tmp_path, monkeypatch, limit, free):
    (tmp_path / "memory.max").write_text(limit + "\n")
    (tmp_path / "memory.stat").write_text("anon 400000000\nfile 900000000\nanon_thp 5\n")
    monkeypatch.setattr(capacity, "_CONTAINER", tmp_path)
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 8e9}))
    assert capacity.free_memory(CPU) == free


@pytest.mark.parametrize(("free", "replies"), [(0, 1), (3 * 512 * 1000 * 10, 10)])
def test_free_memory_sets_how_many_replies_are_written_at_once(monkeypatch, free, replies):
    monkeypatch.setattr(capacity, "free_memory", lambda device: free)
    assert capacity.replies_at_once(tiny_model(), 1000) == replies


def test_a_cpu_that_has_bfloat16_uses_it_under_another_cache_key(tmp_path, monkeypatch):
    before = local(save(tmp_path)).identity
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    assert load(tmp_path).dtype == torch.bfloat16
    assert local(tmp_path).identity == before | {"precision": "torch.bfloat16"} != before


def test_a_commit_after_the_id_chooses_those_weights(hub):
    pinned, newest = local(f"lab/tiny@{OLD}"), local("lab/tiny")
    assert (pinned.name, pinned.revision, newest.revision) == ("local/lab/tiny", OLD, NEW)
    assert len(load(f"lab/tiny@{OLD}").model.layers) == pinned.depth == 1
    assert pinned.identity != newest.identity == local(f"lab/tiny@{NEW}").identity


def test_a_commit_that_cannot_be_found_is_not_replaced_by_another(hub):
    with pytest.raises(ModelSetupError, match="c" * 40):
        load("lab/tiny@" + "c" * 40)


def test_a_folders_revision_follows_its_weights_and_not_its_place(tmp_path):
    first = local(save(tmp_path / "first")).revision
    assert local(shutil.copytree(tmp_path / "first", tmp_path / "copy", copy_function=shutil.copy)).revision == first
    assert local(save(tmp_path / "first", initializer_range=0.1)).revision != first


def test_a_folder_must_hold_the_revision_that_is_asked_for(tmp_path):
    revision = local(save(tmp_path)).revision
    assert load(f"{tmp_path}@{revision}").config.num_hidden_layers == 4
    with pytest.raises(ModelSetupError, match=f"{revision}.*{OLD}"):
        load(f"{tmp_path}@{OLD}")
