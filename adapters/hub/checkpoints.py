"""Loading a model: from the Hugging Face Hub, from a local folder, or with random weights."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from adapters.hub import downloads, random_weights
from adapters.hub.meta_model import skeleton, stored_shapes, total_bytes
from adapters.machine.devices import resolve_device, torch_dtype
from memreel.common.command import command_cache, user_path
from testbed import MemreelError
from testbed.components import Component, Footprint
from testbed.disk.files import hash_json
from testbed.hashes import hash_files
from testbed.store.records import RANDOM_WEIGHTS


@dataclass(frozen=True)
class Checkpoint:
    """A model, pinned to one revision. `marker` is a small file that every such model has."""

    name: str
    revision: str | None = None
    marker: str = "config.json"

    def fingerprint(self) -> dict[str, str]:
        """Return the model id and commit, or for a local folder the hash of its content."""
        return dict(_fingerprint(self))

    def folder(self, subfolder: str = "", weights: bool = False) -> Path:
        """Return the local path of a subfolder of the model, downloading it if needed."""
        if self._is_random:
            if random_weights.has_shape(self._real.name):
                return random_weights.shape_folder(self._real.name) / subfolder
            return self._real.folder(subfolder)
        if self._is_local:
            return user_path(self.name) / subfolder
        root = downloads.snapshot(self.name, self.marker, self.revision)
        downloads.fetch(self.name, root, subfolder, weights)
        return root / subfolder

    def config(self, filename: str) -> dict[str, Any]:
        """Read one of the model's small JSON files, without fetching weights."""
        subfolder, _, name = filename.rpartition("/")
        path = self.folder(subfolder) / name
        if not path.is_file():
            raise MemreelError(f"{self.name} has no {filename}. Give the model's own folder.")
        document: dict[str, Any] = json.loads(path.read_bytes())
        return document

    def load(self, model_class: Any, subfolder: str = "", **options: Any) -> Any:
        """Load something without weights, such as a tokenizer or a scheduler."""
        silence_libraries()
        with downloads.explained(self.name), _explain_missing_torchvision(self.name):
            return model_class.from_pretrained(self.folder(subfolder), **options)

    def load_weights(self, model_class: Any, subfolder: str = "", **options: Any) -> Any:
        """Load a network, and reject a checkpoint with missing weights."""
        if self._is_random:
            empty = self.skeleton(model_class, subfolder, **options)
            return random_weights.fill(empty, options.get("device_map", "cpu"))
        self.check_files(subfolder)
        if not hasattr(model_class, "load_config"):
            # On a GPU, transformers would download and run kernels that no revision pins.
            options["use_kernels"] = False
        model, loading_info = self.load(model_class, subfolder, output_loading_info=True, **options)
        # Poolers are left out of some encoders' checkpoints, and no encoder here reads them.
        missing = sorted(
            key for key in loading_info["missing_keys"] if not key.startswith("pooler.")
        )
        if missing:
            raise self._missing_weights_error(subfolder, missing[0])
        return model

    def skeleton(self, model_class: Any, subfolder: str = "", **options: Any) -> Any:
        silence_libraries()
        return skeleton(
            model_class, self.folder(subfolder), options.get("dtype"), options.get("config")
        )

    def check_files(self, subfolder: str = "") -> None:
        """Fetch the weights. A pipeline's parts must be safetensors, which cannot hold code."""
        folder = self.folder(subfolder, weights=True)
        if subfolder and not self._is_random and not any(folder.glob("*.safetensors")):
            raise MemreelError(
                f"{self.name} has no safetensors file in {subfolder}/, and pickled weights are "
                "not loaded. Finish its download, or save it again with save_pretrained."
            )

    def check_tensors(self, model_class: Any, subfolder: str) -> None:
        """Check the tensor shapes in the safetensors headers against the diffusers config."""
        self.check_files(subfolder)
        if not self._is_random:
            with downloads.explained(self.name):
                stored = stored_shapes(self.folder(subfolder))
            for key, tensor in self.skeleton(model_class, subfolder).state_dict().items():
                if stored.get(key) != tuple(tensor.shape):
                    raise self._missing_weights_error(subfolder, key)

    def footprint(self, network: Any, subfolder: str = "", **overrides: Any) -> Footprint:
        """Estimate a network's memory and download size from its meta-device model."""
        config = self.config(f"{subfolder}/config.json".lstrip("/"))
        dtype_names = (config[key] for key in ("dtype", "_dtype", "torch_dtype") if config.get(key))
        stored_dtype = torch_dtype(next(dtype_names, "float32"))
        download = sum(tensor.numel() for tensor in network.parameters()) * stored_dtype.itemsize
        footprint = Footprint(
            f"{Path(self._real.name).name} {subfolder}".strip(),
            total_bytes(network.parameters()),
            0 if self._real._has_weights(subfolder) else download,
        )
        return replace(footprint, **overrides)

    @property
    def _is_random(self) -> bool:
        return self.name.startswith(random_weights.PREFIX)

    @property
    def _real(self) -> "Checkpoint":
        return replace(self, name=self.name.removeprefix(random_weights.PREFIX))

    @property
    def _is_local(self) -> bool:
        return user_path(self.name).is_dir()

    def _has_weights(self, subfolder: str) -> bool:
        if self._is_local:
            return True
        root = downloads.cached_snapshot(self.name, self.marker, self.revision)
        return root is not None and any((root / subfolder).glob("*.safetensors"))

    def _missing_weights_error(self, subfolder: str, key: str) -> MemreelError:
        location = f" in {subfolder}/" if subfolder else ""
        return MemreelError(f"{self.name} lacks weights such as {key}{location}. Check the model.")


class Pretrained(Component):
    """A base for components that run one checkpoint on one device."""

    runtime_settings: tuple[str, ...] = ("model", "revision")
    checkpoint_settings = ("model",)

    def __init__(self, model: str, *, revision: str | None = None, device: str = "cpu") -> None:
        self._checkpoint = Checkpoint(str(model), revision)
        self._device = resolve_device(device)

    def fingerprint(self) -> dict[str, str]:
        return self._checkpoint.fingerprint()

    def fetch(self) -> None:
        self._checkpoint.check_files()

    def footprints(self, budget: int) -> Iterator[Footprint]:
        yield self._checkpoint.footprint(self._skeleton())

    def _skeleton(self) -> Any:
        from transformers import AutoModel

        return self._checkpoint.skeleton(AutoModel)


@contextmanager
def _explain_missing_torchvision(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        if "torchvision" not in str(error).lower():
            raise
        remedy = "Install Memreel's `vision_language` extra"
        raise MemreelError(f"{name} needs torchvision. {remedy}.") from error


@command_cache
def _fingerprint(checkpoint: Checkpoint) -> tuple[tuple[str, str], ...]:
    if checkpoint._is_random:
        name = "local folder" if checkpoint._real._is_local else checkpoint._real.name
        return ("model", name), ("revision", RANDOM_WEIGHTS)
    if not checkpoint._is_local:
        root = downloads.snapshot(checkpoint.name, checkpoint.marker, checkpoint.revision)
        return ("model", checkpoint.name), ("revision", root.name)
    checkpoint.config(checkpoint.marker)
    root = checkpoint.folder()
    names = (path.relative_to(root) for path in root.rglob("*") if path.is_file())
    files = {n.as_posix(): root / n for n in names if not any(p.startswith(".") for p in n.parts)}
    return ("model", "local folder"), ("revision", hash_files(files, lambda d: hash_json(d)[:40]))


@cache
def silence_libraries() -> None:
    """Silence transformers' warnings and loading bars, but keep download progress bars."""
    from huggingface_hub import utils
    from transformers.utils import logging

    downloads_were_shown = not utils.are_progress_bars_disabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    if downloads_were_shown:
        utils.enable_progress_bars()
