"""What the engine asks of a component that holds models, before the first shot."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Footprint:
    """What one network costs, in bytes, worked out from the shapes of its tensors."""

    name: str
    weights: int
    #: Still to be downloaded.
    download: int
    #: The most that its activations hold at once.
    working: int = 0
    #: On the GPU at once with `offload=sequential`. None where it is never offloaded.
    weights_by_block: int | None = None
    #: A text encoder, which is gone before shots render.
    before_shots: bool = False
    #: What it leaves in the host's memory for each shot.
    output: int = 0
    #: What it leaves in the cache for each prompt, at most.
    cached_per_prompt: int = 0


class Part:
    """A component that holds models. The engine calls `check`, `fetch`, `encode_ahead`, `load`."""

    #: The settings that name a model, which `random_weights` replaces by its shape.
    checkpoint_settings: tuple[str, ...] = ()

    def fetch(self) -> None:
        """Download what is missing, and refuse files that are incomplete. Needs no GPU."""

    def check(self) -> None:
        """Refuse whatever else can be found wrong without loading weights."""

    def probe(self, budget: int) -> bool:
        """Refuse a server that ignores its inputs, and return whether its renders repeat."""
        return True

    def encode_ahead(self, prompts: Iterable[str]) -> None:
        """Fill a cache that each shot reads by its own prompt. Never called on a memory."""

    def load(self) -> object:
        """Load the weights now rather than at first use."""
        return None

    def footprints(self, budget: int) -> Iterator[Footprint]:
        """Yield what each network costs, for shots with this many references."""
        yield from ()
