"""Finding a model's weights and putting them on the best device."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from skillforge.errors import ModelSetupError
from skillforge.models.base import Json
from skillforge.models.inference import cpu
from skillforge.models.inference.batches import is_out_of_memory
from skillforge.models.local import FASTER
from skillforge.models.local.capacity import check_memory, count_parameters, tokens_a_second
from skillforge.models.local.worker import THREAD_NAME

log = logging.getLogger(__name__)

# The hub's advice about tokens and symlinks is noise in a terminal.
os.environ.setdefault("HF_HUB_VERBOSITY", "error")

_SAMPLES, _SAMPLE_BYTES = 2048, 4096
_USUAL_TOKENS = 200


def choose_device() -> tuple[torch.device, torch.dtype]:
    """CUDA, MPS or CPU, whichever is there, unless SKILLFORGE_DEVICE names one."""
    found = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    name = os.environ.get("SKILLFORGE_DEVICE") or found
    try:
        device = torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ModelSetupError(f'SKILLFORGE_DEVICE is "{name}", which cannot be used: {_first_line(error)}') from None
    # bfloat16 came with compute capability 8. Before that it is emulated, more slowly than float32.
    half = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    return device, torch.bfloat16 if half or (device.type == "cpu" and cpu.has_bfloat16()) else torch.float32


@dataclass
class Weights:
    """A hub id or a folder. `label` is how the user named it, and `expected` the kind of model that it should be."""

    source: str
    label: str
    expected: str
    trust_remote_code: bool = False
    # The hub's commit to use. Default: the one on this machine, else the newest.
    pinned: str | None = None

    @cached_property
    def revision(self) -> str:
        """The same wherever these weights are copied to."""
        if not Path(self.source).is_dir():
            return self._commit()
        digest = hashlib.sha1(usedforsecurity=False)
        for path in sorted(each for each in Path(self.source).iterdir() if each.suffix in (".safetensors", ".bin")):
            with path.open("rb") as stream:
                # Samples from all over: gigabytes take long to hash, and training changes every part that it touches.
                for start in range(0, path.stat().st_size, max(_SAMPLE_BYTES, path.stat().st_size // _SAMPLES)):
                    stream.seek(start)
                    digest.update(stream.read(_SAMPLE_BYTES))
        return digest.hexdigest()

    @cached_property
    def config(self) -> Any:
        from transformers import AutoConfig

        return self.read(AutoConfig)

    @cached_property
    def parameters(self) -> int:
        config = self.config
        with self._explaining(), _quietly():
            return count_parameters(config)

    @cached_property
    def identity(self) -> Json:
        """What tells these weights from others of the same name: a retrained folder must not hit the old cache."""
        precision = str(choose_device()[1])
        if Path(self.source).is_dir():
            files = sorted(path for path in Path(self.source).iterdir() if path.is_file())
            return {"files": [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in files], "precision": precision}
        return {"revision": self.revision, "precision": precision}

    def read(self, kind: Any, **options: Any) -> Any:
        """What `kind.from_pretrained` makes of these weights."""
        where = {"revision": self.identity.get("revision", "main"), "trust_remote_code": self.trust_remote_code}
        with self._explaining(), _quietly():
            return kind.from_pretrained(self.source, **where, **options)

    def read_model(self, kind: Any, **options: Any) -> Any:
        if self.pinned and self.revision != self.pinned:
            raise ModelSetupError(
                f"{self.label} holds the weights {self.revision}, not {self.pinned}. Restore those, or drop the @."
            )
        device, dtype = choose_device()
        model, report = self.read(kind, dtype=dtype, output_loading_info=True, **options)
        # The library fills in what is missing at random, and the scores would look like any others.
        if missing := sorted(report["missing_keys"]):
            raise ModelSetupError(f"{self.label} has no trained weights for {missing[0]}. {self._advice}")
        with self._explaining():
            return model.to(device).eval()

    def _commit(self) -> str:
        """The commit already on this machine, else the hub's newest. So a run needs no network after the download."""
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import HFValidationError

        try:
            config = try_to_load_from_cache(self.source, "config.json", revision=self.pinned)
            if not isinstance(config, str):
                config = hf_hub_download(self.source, "config.json", revision=self.pinned)
        except (OSError, ValueError) as error:
            said = "" if isinstance(error, HFValidationError) else f" ({_first_line(error)})"
            label = f"{self.label}@{self.pinned}" if self.pinned else self.label
            raise ModelSetupError(f"{label} is neither a folder nor found on the hub{said}. {self._advice}") from None
        return Path(config).parent.name

    @property
    def is_on_disk(self) -> bool:
        from huggingface_hub import try_to_load_from_cache

        if Path(self.source).is_dir():
            return True
        config = try_to_load_from_cache(self.source, "config.json", revision=self.revision)
        return any(path.suffix in (".safetensors", ".bin") for path in Path(str(config)).parent.iterdir())

    @property
    def _advice(self) -> str:
        return f"Expected {self.expected}'s Hugging Face id or folder."

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each library that reads a part of the folder has error types of its own
            way_out = "Use a smaller model, or a server." if is_out_of_memory(error) else self._advice
            raise ModelSetupError(f"cannot load {self.label}: {_first_line(error)} {way_out}") from None


def load_chat_model(weights: Weights) -> tuple[Any, Any]:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = weights.read(AutoTokenizer)
    if not getattr(tokenizer, "chat_template", None):
        raise ModelSetupError(f"{weights.label} has no chat template. Use an instruction-tuned model.")
    device, dtype = choose_device()
    check_memory(weights.label, weights.parameters, device, dtype)
    if not weights.is_on_disk:
        size = weights.parameters * (weights.config.dtype or torch.float32).itemsize / 1e9
        log.warning("downloading %s (%.1f GB); later runs use the copy on disk", weights.source, size)
    if device.type == "cpu" and (speed := tokens_a_second(weights.parameters, dtype)) < _USUAL_TOKENS:
        wait = f"about {_USUAL_TOKENS / speed:.0f} s for each response, if it and its prompt are {_USUAL_TOKENS} tokens"
        log.warning("%s runs on this CPU: expect %s. %s", weights.label, wait, FASTER)
    return weights.read_model(AutoModelForCausalLM), tokenizer


@contextmanager
def _quietly() -> Iterator[None]:
    """Silences the library for our models only: a trainer in the same process keeps its messages and progress bars."""
    import transformers

    output: Any = transformers.logging
    for handler in logging.getLogger("transformers").handlers:
        handler.addFilter(_is_not_our_noise)
    had_bars = output.is_progress_bar_enabled()
    output.disable_progress_bar()
    try:
        yield
    finally:
        if had_bars:
            output.enable_progress_bar()


def _is_not_our_noise(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR or not (record.threadName or "").startswith(THREAD_NAME)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
