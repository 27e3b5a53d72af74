"""The lifecycle of a component that holds models, and estimates of what it costs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from testbed.contracts import Shot


@dataclass(frozen=True)
class Work:
    """The FLOPs and memory traffic of a computation."""

    #: FLOPs of matrix products, convolutions and attention.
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
    """One network's memory use in bytes, estimated from the shapes of its tensors."""

    name: str
    weights: int
    #: Still to be downloaded.
    download: int
    #: Peak activation memory.
    working: int = 0
    #: Peak weights on the GPU with `offload=sequential`. None where it is never offloaded.
    weights_by_block: int | None = None
    #: A text encoder, which is loaded only between shots.
    between_shots: bool = False
    #: A text encoder that is given the references' captions.
    reads_captions: bool = False
    #: It is freed before the generator loads.
    before_shots: bool = False
    #: Peak host memory of its outputs.
    output: int = 0
    #: For one shot. None where it is not counted.
    work: Work | None = None
    #: It is compiled when it runs on a GPU.
    is_compiled: bool = False


@dataclass(frozen=True)
class Probe:
    """The results of a few test renders on a server."""

    #: The most references that it was tried with.
    budget: int
    #: Every replica gives the same bytes each time.
    repeats: bool = False
    #: A pixel sample of the test renders, if they are nearly deterministic. See `testbed.samples`.
    sample: str = ""
    #: A hash of their exact bytes.
    digest: str = ""
    #: It mixes up concurrent jobs, so it gets one at a time.
    is_serial: bool = False
    #: Fields left unset, whose default is shown to be the same with and without references.
    agreed: tuple[str, ...] = ()
    #: Why no new run may begin on it.
    objection: str = ""


class Component:
    """A component that holds models. A rollout calls its hooks in the order in which they stand."""

    #: The settings that name a model, which `random_weights` replaces by its shape.
    checkpoint_settings: tuple[str, ...] = ()
    #: Settings whose default in `conf/` is not the constructor's. A study keeps its own values.
    kept_settings: tuple[str, ...] = ()
    #: It has `read_ahead`.
    reads_ahead: bool = False

    def check(self) -> None:
        """Validate whatever can be checked without loading weights."""

    def check_prompts(self, prompts: Sequence[str]) -> None:
        """Refuse a story whose language it cannot read."""

    def fetch(self) -> None:
        """Download what is missing, and refuse files that are incomplete. Needs no GPU."""

    def read_ahead(self, shots: Sequence[Shot], on_shot: Callable[[], object]) -> None:
        """Cache its reading of each shot of a story, made from the shots before it alone."""

    def unload(self) -> None:
        """Free the weights that `read_ahead` loaded."""

    def probe_renders(self, budget: int) -> int:
        """Return the most renders that `probe` requests."""
        return 0

    def probe(self, budget: int, earlier: Probe | None = None) -> Probe | None:
        """Reject a server that ignores its inputs. Reuse `earlier` if its renders still match."""
        return None

    def encode_ahead(self, prompts: Iterable[str]) -> None:
        """Prepare for shots with these prompts, in this order. Never called on a memory."""

    def load(self) -> object:
        """Load the weights now rather than at first use."""
        return None

    def footprints(self, budget: int) -> Iterator[Footprint]:
        """Yield what each network costs, for shots with this many references."""
        yield from ()
