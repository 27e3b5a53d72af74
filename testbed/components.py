"""What the engine asks of a component that holds models, before the first shot."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Work:
    """What a computation asks of a device."""

    #: Of matrix products, convolutions and attention.
    flops: float = 0
    #: The part of those that is in float32.
    float32_flops: float = 0
    #: Bytes that all other operations read and write, when none is fused.
    traffic: float = 0

    def __add__(self, other: "Work") -> "Work":
        return Work(
            self.flops + other.flops,
            self.float32_flops + other.float32_flops,
            self.traffic + other.traffic,
        )

    def __mul__(self, times: float) -> "Work":
        return Work(self.flops * times, self.float32_flops * times, self.traffic * times)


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
    #: A text encoder, which is loaded only between shots.
    between_shots: bool = False
    #: The most that its results take of the host's memory.
    output: int = 0
    #: For one shot. None where it is not counted.
    work: Work | None = None
    #: It is compiled when it runs on a GPU.
    is_compiled: bool = False


@dataclass(frozen=True)
class Probe:
    """What a few renders showed of a server."""

    #: The most references that it was tried with.
    budget: int
    #: Every replica gives the same bytes each time.
    repeats: bool = False
    #: Of its fixed renders, if those are nearly the same each time. See `testbed.samples`.
    sample: str = ""
    #: Of their very bytes.
    digest: str = ""
    #: It mixes up jobs that overlap, so it gets one at a time.
    is_serial: bool = False
    #: Fields left unset, whose default is shown to be the same with and without references.
    agreed: tuple[str, ...] = ()
    #: Why no new run may begin on it.
    objection: str = ""


class Component:
    """A component that holds models. The engine calls `check`, `fetch`, `encode_ahead`, `load`."""

    #: The settings that name a model, which `random_weights` replaces by its shape.
    checkpoint_settings: tuple[str, ...] = ()
    #: Settings that buy speed with slightly other pixels. A study keeps those that it began with.
    speed_settings: tuple[str, ...] = ()

    def fetch(self) -> None:
        """Download what is missing, and refuse files that are incomplete. Needs no GPU."""

    def check(self) -> None:
        """Refuse whatever else can be found wrong without loading weights."""

    def probe(self, budget: int, earlier: Probe | None = None) -> Probe | None:
        """Refuse a server that ignores its inputs. `earlier` stands if it still renders alike."""
        return None

    def encode_ahead(self, prompts: Iterable[str]) -> None:
        """Prepare for shots with these prompts, in this order. Never called on a memory."""

    def load(self) -> object:
        """Load the weights now rather than at first use."""
        return None

    def footprints(self, budget: int) -> Iterator[Footprint]:
        """Yield what each network costs, for shots with this many references."""
        yield from ()
