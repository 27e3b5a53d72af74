"""Finding a model's files, on the Hugging Face Hub or in a local folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from adapters.devices import resolve_device
from testbed import MemreelError
from testbed.files import json_digest, sampled_digest


@dataclass(frozen=True)
class Checkpoint:
    """A model, pinned to one revision. `marker` is a small file that every such model has."""

    name: str
    revision: str | None = None
    marker: str = "config.json"

    @property
    def is_local(self) -> bool:
        return Path(self.name).expanduser().is_dir()

    def fingerprint(self) -> dict[str, str]:
        """The id and commit; for a folder its content, since paths are no part of an identity."""
        return dict(_fingerprint(self))

    def config(self, filename: str) -> dict[str, Any]:
        """One of the model's small JSON files, without fetching weights."""
        document: dict[str, Any] = json.loads(self._file(filename, self._commit()).read_text())
        return document

    def load(self, kind: Any, **options: Any) -> Any:
        """Call `kind.from_pretrained`. Pickled weights are never accepted by default."""
        quieten_libraries()
        source = str(Path(self.name).expanduser()) if self.is_local else self.name
        with _explained(self.name):
            return kind.from_pretrained(source, revision=self._commit(), **options)

    def load_weights(self, kind: Any, **options: Any) -> Any:
        """`load`, refusing a checkpoint that would leave layers at random values."""
        model, loading = self.load(kind, output_loading_info=True, **options)
        # Poolers are left out of some encoders' checkpoints, and no encoder here reads them.
        missing = sorted(key for key in loading["missing_keys"] if not key.startswith("pooler."))
        if missing:
            raise MemreelError(f"{self.name} lacks weights such as {missing[0]}. Check the model.")
        return model

    def _commit(self) -> str | None:
        return None if self.is_local else self.fingerprint()["revision"]

    def _file(self, filename: str, revision: str | None) -> Path:
        if self.is_local:
            path = Path(self.name).expanduser() / filename
            if not path.is_file():
                raise MemreelError(f"{self.name} has no {filename}. Give the model's own folder.")
            return path
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        with _explained(self.name):
            # The cached revision comes first, so a study is not split by an upload half-way.
            cached = try_to_load_from_cache(self.name, filename, revision=revision)
            if isinstance(cached, str):
                return Path(cached)
            return Path(hf_hub_download(self.name, filename, revision=revision))


class Pretrained:
    """A base for components that run one checkpoint on one device."""

    runtime_settings = ("model", "revision")

    def __init__(self, model: str, *, revision: str | None = None, device: str = "cpu") -> None:
        self._checkpoint = Checkpoint(str(model), revision)
        self._device = resolve_device(device)

    def fingerprint(self) -> dict[str, str]:
        return self._checkpoint.fingerprint()


@cache
def _fingerprint(checkpoint: Checkpoint) -> tuple[tuple[str, str], ...]:
    marker = checkpoint._file(checkpoint.marker, checkpoint.revision)
    root = marker.parents[checkpoint.marker.count("/")]
    if not checkpoint.is_local:
        return ("model", checkpoint.name), ("revision", root.name)
    files = {path.relative_to(root): path for path in root.rglob("*") if path.is_file()}
    content = {
        name.as_posix(): sampled_digest(path)
        for name, path in files.items()
        if not any(part.startswith(".") for part in name.parts)
    }
    return ("model", "local folder"), ("revision", json_digest(content)[:40])


@contextmanager
def _explained(name: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError as error:
        raise MemreelError(
            f"{name} is gated. Accept its terms at https://huggingface.co/{name}, "
            "then run `hf auth login`."
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise MemreelError(
            f"{name} is neither a folder nor a model on Hugging Face. "
            "Check the name; a private model needs `hf auth login`."
        ) from error
    except (OSError, errors.EntryNotFoundError, errors.HfHubHTTPError) as error:
        cause = str(error).strip().split("\n")[0].split(". ")[0][:160]
        raise MemreelError(
            f"Cannot get the model {name} ({cause}). "
            "Check the name, your access and the network, or give a local folder as its model=."
        ) from error


@cache
def quieten_libraries() -> None:
    """Silence per-load bars and advice. Download bars stay."""
    from huggingface_hub import utils
    from transformers.utils import logging

    downloads_were_shown = not utils.are_progress_bars_disabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    if downloads_were_shown:
        utils.enable_progress_bars()
