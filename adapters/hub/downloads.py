"""Getting files from the Hugging Face Hub. What is cached is used without asking the network."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from testbed import MemreelError

_SMALL_FILES = ("*.json", "*.txt", "*.model", "*.jinja")
_PATIENCE_SECONDS = 5
_OPEN_MODELS = {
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

    # The cached revision comes first, so a study is not split by an upload half-way.
    if cached := cached_snapshot(name, marker, revision):
        return cached
    if not _hub_answers():
        raise MemreelError(
            f"The model {name} is not in the cache, and Hugging Face does not answer. Run "
            "`memreel doctor --download` with the same settings where there is a network."
        )
    with explained(name):
        return Path(hf_hub_download(name, marker, revision=revision)).parents[marker.count("/")]


def fetch(name: str, root: Path, subfolder: str, weights: bool) -> None:
    """Download what one folder of a snapshot lacks, if the Hub can be reached."""
    from huggingface_hub import snapshot_download

    with explained(name):
        listing = _listing(name, root)
        if listing is None and _hub_answers():
            # This also caches the list of the model's files.
            snapshot_download(name, revision=root.name, allow_patterns=["config.json"])
            listing = _listing(name, root)
        here = [path for path in listing or () if path.parent == Path(subfolder)]
        wanted = _matching(here, _SMALL_FILES)
        if weights:
            safe = _matching(here, ["model*.safetensors", "diffusion_pytorch_model*.safetensors"])
            wanted += safe or _matching(here, [] if subfolder else ["pytorch_model*.bin"])
        missing = [path.as_posix() for path in wanted if not (root / path).exists()]
        if missing and _hub_answers():
            snapshot_download(name, revision=root.name, allow_patterns=missing)


def free_bytes() -> int:
    """Return the room on the disk that downloads go to."""
    from huggingface_hub import constants

    folder = Path(constants.HF_HUB_CACHE).absolute()
    return shutil.disk_usage(next(f for f in (folder, *folder.parents) if f.exists())).free


def _matching(paths: Sequence[Path], patterns: Sequence[str]) -> list[Path]:
    return [path for path in paths if any(fnmatch(path.name, pattern) for pattern in patterns)]


def _listing(name: str, root: Path) -> list[Path] | None:
    from huggingface_hub import errors, get_cached_repo_tree

    with suppress(errors.CachedRepoTreeNotFoundError):
        return [Path(file.path) for file in get_cached_repo_tree(name, revision=root.name)]
    return None


@cache
def _hub_answers() -> bool:
    """Ask the Hub briefly. The library's own calls wait minutes on a network that drops packets."""
    from huggingface_hub import constants, get_session

    try:
        get_session().head(constants.ENDPOINT, timeout=_PATIENCE_SECONDS)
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
        raise MemreelError(
            f"{name} is gated. Ask for access at https://huggingface.co/{name}, then run "
            f"`hf auth login`.{next((way for m, way in _OPEN_MODELS.items() if m in name), '')}"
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
