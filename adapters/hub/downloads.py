"""Download from the Hugging Face Hub. Cached files are used without any network request."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from testbed import MemreelError

_SMALL_FILES = ("*.json", "*.txt", "*.model", "*.jinja")
_PROBE_TIMEOUT = 5
_UNGATED_ALTERNATIVES = {
    "dinov3": " It is reviewed, and often refused: frame_encoder=dinov2_base needs none.",
    "klein-9b": " keyframe=flux_klein_4b needs none.",
}


def cached_snapshot(name: str, marker: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with explained(name):
        cached = try_to_load_from_cache(name, marker, revision=revision)
    return Path(cached).parents[marker.count("/")] if isinstance(cached, str) else None


def snapshot(name: str, marker: str, revision: str | None) -> Path:
    """Return the model's folder in the cache, which is named after its commit."""
    from huggingface_hub import hf_hub_download

    # Prefer the cached revision, so that an upstream update cannot change a model mid-study.
    if cached := cached_snapshot(name, marker, revision):
        return cached
    if not _is_hub_reachable():
        raise MemreelError(
            f"The model {name} is not in the cache, and Hugging Face does not answer. Run "
            "`memreel doctor --download` with the same settings where there is a network."
        )
    with explained(name):
        return Path(hf_hub_download(name, marker, revision=revision)).parents[marker.count("/")]


def fetch(name: str, root: Path, subfolder: str, weights: bool) -> None:
    """Download the missing files of one folder of a snapshot, if the Hub is reachable."""
    from huggingface_hub import snapshot_download

    with explained(name):
        listing = _cached_file_list(name, root)
        if listing is None and _is_hub_reachable():
            # This also caches the list of the model's files.
            snapshot_download(name, revision=root.name, allow_patterns=["config.json"])
            listing = _cached_file_list(name, root)
        in_folder = [path for path in listing or () if path.parent == Path(subfolder)]
        required = _filter_by_name(in_folder, _SMALL_FILES)
        if weights:
            safetensors = _filter_by_name(
                in_folder, ["model*.safetensors", "diffusion_pytorch_model*.safetensors"]
            )
            required += safetensors or _filter_by_name(
                in_folder, [] if subfolder else ["pytorch_model*.bin"]
            )
        missing = [path.as_posix() for path in required if not (root / path).exists()]
        if missing and _is_hub_reachable():
            snapshot_download(name, revision=root.name, allow_patterns=missing)


def free_bytes() -> int:
    """Return the free space on the disk that holds the Hub cache."""
    from huggingface_hub import constants

    folder = Path(constants.HF_HUB_CACHE).absolute()
    return shutil.disk_usage(next(f for f in (folder, *folder.parents) if f.exists())).free


def _filter_by_name(paths: Sequence[Path], patterns: Sequence[str]) -> list[Path]:
    return [path for path in paths if any(fnmatch(path.name, pattern) for pattern in patterns)]


def _cached_file_list(name: str, root: Path) -> list[Path] | None:
    from huggingface_hub import errors, get_cached_repo_tree

    with suppress(errors.CachedRepoTreeNotFoundError):
        return [Path(file.path) for file in get_cached_repo_tree(name, revision=root.name)]
    return None


@cache
def _is_hub_reachable() -> bool:
    """Probe the Hub with a short timeout. The library's calls hang for minutes on a bad link."""
    from huggingface_hub import constants, get_session

    try:
        get_session().head(constants.ENDPOINT, timeout=_PROBE_TIMEOUT)
    except Exception:
        return False
    return True


@contextmanager
def explained(name: str) -> Iterator[None]:
    from huggingface_hub import errors
    from safetensors import SafetensorError

    try:
        yield
    except errors.GatedRepoError as error:
        hint = next((text for model, text in _UNGATED_ALTERNATIVES.items() if model in name), "")
        raise MemreelError(
            f"{name} is gated. Ask for access at https://huggingface.co/{name}, then run "
            f"`hf auth login`.{hint}"
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise MemreelError(
            f"{name} is neither a folder nor a model on Hugging Face. "
            "Check the name; a private model needs `hf auth login`."
        ) from error
    except SafetensorError as error:
        raise MemreelError(f"{name} has damaged weights ({error}). Download it again.") from error
    except (OSError, errors.EntryNotFoundError, errors.HfHubHTTPError) as error:
        cause = str(error).strip().split("\n")[0].split(". ")[0][:160]
        raise MemreelError(
            f"Cannot get the model {name} ({cause}). "
            "Check the name, your access and the network, or give a local folder as its model=."
        ) from error
