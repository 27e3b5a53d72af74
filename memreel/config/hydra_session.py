"""Uses Hydra as a library, so that it never creates a folder or changes directory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime, setup_globals
from hydra.types import HydraContext
from hydra.version import VersionBase

from memreel.common.command import user_path
from memreel.common.errors import MemreelError

# By path, not by import: many users have a `conf` package of their own.
CONF = Path(__file__).parents[2] / "conf"


@contextmanager
def hydra_session() -> Iterator[Any]:
    """Yield the config loader, and restore the global state of a user's own Hydra app after."""
    state, kinds = Singleton._instances, (GlobalHydra, HydraConfig, JobRuntime, VersionBase)
    saved = {kind: state.pop(kind) for kind in kinds if kind in state}
    try:
        with initialize_config_dir(str(CONF), version_base="1.3"):
            yield GlobalHydra.instance().config_loader()
    finally:
        for kind in kinds:
            Singleton._instances.pop(kind, None)
        Singleton._instances.update(saved)  # type: ignore[arg-type]


def search_path(config_dir: str | None) -> list[str]:
    """Return the words that make Hydra look in a user's own folder of config groups too."""
    if config_dir is None:
        return []
    if not user_path(config_dir).is_dir():
        raise MemreelError(f"--config-dir {config_dir} is not a folder.")
    address = f"file://{user_path(config_dir)}".replace("${", r"\${")
    return [f"hydra.searchpath=[{QuotedString(address, Quote.single).with_quotes()}]"]


def launcher_for(task: Callable[[Any], Any], config: Any, loader: Any) -> Any:
    # Sweepers build this context the same way; Hydra offers no public constructor for it.
    from hydra._internal.callbacks import Callbacks

    setup_globals()
    context = HydraContext(loader, Callbacks(config))
    return Plugins.instance().instantiate_launcher(context, task, config)
