"""What the diffusers models share. A pipeline is built part by part, without its text encoder."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from adapters.hub.checkpoints import Checkpoint
from adapters.hub.empty_networks import bytes_of, working_bytes
from adapters.machine.devices import check_convolutions, is_emulated, torch_dtype
from adapters.machine.offloading import repeated_blocks
from generators.prompt_cache import TOKENS, Encode, PromptCache
from generators.runtime import Runtime, library_class
from stories.notices import detail, warn
from testbed import MemreelError
from testbed.parts import Footprint, Part

INDEX = "model_index.json"
_TEXT_PARTS = ("text_encoder", "tokenizer")


@dataclass(frozen=True)
class Source:
    """Where one of a pipeline's parts comes from."""

    checkpoint: Checkpoint
    kind: Any
    subfolder: str
    dtype: str
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def is_network(self) -> bool:
        return hasattr(self.kind, "forward") or hasattr(self.kind, "_model_mapping")

    def load(self) -> Any:
        if not self.is_network:
            return self.checkpoint.load(self.kind, self.subfolder, **self.options)
        dtype, name = torch_dtype(self.dtype), f"{Path(self.checkpoint.name).name} {self.subfolder}"
        detail(f"Loading {name}")
        network = self.checkpoint.load_weights(
            self.kind, self.subfolder, dtype=dtype, **self.options
        )
        # A VAE is never called as a whole.
        getattr(network, "decoder", network).register_forward_pre_hook(
            lambda *_: detail(f"Running {name}")
        )
        return network

    def skeleton(self) -> Any:
        dtype = torch_dtype(self.dtype)
        return self.checkpoint.skeleton(self.kind, self.subfolder, dtype=dtype, **self.options)


class DiffusionModel(Part):
    runtime_settings: tuple[str, ...] = ("model", "revision", "offload", "cache", "cache_gib")
    checkpoint_settings: tuple[str, ...] = ("model",)
    #: A process holds one pipeline for each role.
    _role: str
    _pipeline_class: str
    #: The pipeline whose `encode_prompt` works with the text encoder alone.
    _encoding_class: str
    #: Whether the transformer's input grows with the references.
    _lengths_vary = False

    def __init__(
        self, checkpoint: Checkpoint, runtime: Runtime, cache: str | None, cache_gib: float
    ) -> None:
        self._checkpoint, self._runtime = checkpoint, runtime
        self._prompts = PromptCache(
            self._new_encoder, lambda: self._prompt_key, runtime, cache, cache_gib
        )

    def fingerprint(self) -> dict[str, str]:
        return self._checkpoint.fingerprint()

    def check(self) -> None:
        runtime = self._runtime
        check_convolutions(runtime.device)
        runtime.check_attention()
        if is_emulated(runtime.device, runtime.dtype):
            warn(
                f"This CPU has no {runtime.dtype} instructions, so shots take far longer. "
                "keyframe.dtype=float32 video.dtype=float32 is quicker, in twice the memory."
            )

    def fetch(self) -> None:
        for source in self._sources().values():
            if not source.is_network:
                source.checkpoint.folder(source.subfolder)
            elif hasattr(source.kind, "load_config"):
                source.checkpoint.check_tensors(source.kind, source.subfolder)
            else:
                # transformers renames tensors as it loads, so only loading can check them.
                source.checkpoint.check_files(source.subfolder)

    def encode_ahead(self, prompts: Iterable[str]) -> None:
        self._prompts.fill(text for prompt in prompts for text in self._texts(prompt).values())

    def load(self) -> Any:
        key = (self._pipeline_class, self._variant(), *sorted(self.fingerprint().items()))
        return self._runtime.pipeline(self._role, key, self._new_pipeline)

    def footprints(self, budget: int) -> Iterator[Footprint]:
        for name, source in self._sources().items():
            if not source.is_network:
                continue
            whole, network = source.skeleton(), self._adapted(name, source.skeleton())
            facts: dict[str, Any] = {}
            if name == "text_encoder":
                network = self._text_encoder(source).skeleton()
                width = self._embedding_width(network.config)
                cached = TOKENS * width * torch_dtype(source.dtype).itemsize
                facts = {"before_shots": True, "cached_per_prompt": cached}
            elif name == "vae":
                facts = {"output": self._output_bytes()}
            blocks = [bytes_of(block.parameters()) for block in repeated_blocks(network)]
            weights = bytes_of(network.parameters())
            yield source.checkpoint.footprint(
                whole,
                source.subfolder,
                weights=weights,
                weights_by_block=weights - sum(blocks) + max(blocks, default=0),
                working=working_bytes(network, self._rehearsal(name, budget)),
                **facts,
            )

    def _texts(self, prompt: str) -> dict[str, str]:
        """Return what the text encoder reads, by the pipeline's name for its embedding."""
        raise NotImplementedError

    def _embed(self, encoding_pipeline: Any, text: str) -> Any:
        raise NotImplementedError

    def _embedding_width(self, text_config: Any) -> int:
        return int(text_config.hidden_size)

    def _transform_once(self, transformer: Any, budget: int) -> object:
        """Run one denoising step, on empty tensors of a real shot's shapes."""
        raise NotImplementedError

    def _decode_once(self, vae: Any) -> object:
        raise NotImplementedError

    def _output_bytes(self) -> int:
        return 0

    def _variant(self) -> Hashable:
        """Return settings that are built into the loaded pipeline."""
        return ()

    def _text_encoder(self, stored: Source) -> Source:
        return stored

    def _adapted(self, name: str, part: Any) -> Any:
        return part

    def _sources(self) -> dict[str, Source]:
        taken = inspect.signature(library_class("diffusers", self._pipeline_class)).parameters
        return {
            name: Source(self._checkpoint, library_class(*entry), name, self._runtime.dtype)
            for name, entry in self._checkpoint.config(INDEX).items()
            if name in taken and isinstance(entry, list) and entry[0]
        }

    def _call(self, prompt: str, for_the_vae: Sequence[str] = (), **arguments: Any) -> Any:
        embedded = {name: self._prompts.get(text) for name, text in self._texts(prompt).items()}
        pipeline = self.load()
        with self._runtime.recovering(for_the_vae):
            try:
                return pipeline(**embedded, **arguments)
            finally:
                # A failed decode would leave its feature maps behind.
                getattr(pipeline.vae, "clear_cache", lambda: None)()

    def _new_pipeline(self) -> Any:
        self._runtime.check_attention()
        sources = {n: source for n, source in self._sources().items() if n not in _TEXT_PARTS}
        pipeline = self._assembled(self._pipeline_class, sources)
        for name in ("transformer", "transformer_2"):
            if name in sources:
                self._runtime.tune(getattr(pipeline, name), self._lengths_vary)
        return pipeline

    def _new_encoder(self) -> Encode:
        import torch

        stored = self._sources()
        sources = {"text_encoder": self._text_encoder(stored["text_encoder"])}
        pipeline = self._assembled(
            self._encoding_class, sources | {"tokenizer": stored["tokenizer"]}
        )

        def encode(text: str) -> Any:
            with torch.no_grad():
                return self._embed(pipeline, text).to(torch_dtype(self._runtime.dtype))

        return encode

    def _assembled(self, class_name: str, sources: dict[str, Source]) -> Any:
        kind, index = library_class("diffusers", class_name), self._checkpoint.config(INDEX)
        arguments: dict[str, Any] = {}
        for name, parameter in inspect.signature(kind).parameters.items():
            if name in sources:
                part = self._adapted(name, sources[name].load())
                arguments[name] = self._runtime.place(part) if sources[name].is_network else part
            elif name in index and not isinstance(index[name], list):
                arguments[name] = index[name]
            elif parameter.default is parameter.empty:
                arguments[name] = None
        pipeline = kind(**arguments)
        pipeline.set_progress_bar_config(disable=True)
        return pipeline

    def _rehearsal(self, name: str, budget: int) -> Callable[[Any], object]:
        if name.startswith("transformer"):
            return lambda transformer: self._transform_once(transformer, budget)
        return self._decode_once if name == "vae" else lambda network: None

    @cached_property
    def _prompt_key(self) -> object:
        libraries = [version(name) for name in ("torch", "transformers", "diffusers")]
        kind, model = self._runtime.device.partition(":")[0], self._checkpoint.fingerprint()
        return [self._encoding_class, model, self._runtime.dtype, kind, libraries]


def seeded(seed: int) -> Any:
    """Make a generator on the CPU, so that noise is the same with any device and offload mode."""
    import torch

    return torch.Generator("cpu").manual_seed(seed)


def check_size(setting: str, width: int, height: int, multiple: int) -> None:
    if not (isinstance(width, int) and isinstance(height, int)):
        raise MemreelError(f"{setting}.width and {setting}.height must be whole numbers.")
    if min(width, height) < multiple or width % multiple or height % multiple:
        near = (max(multiple, side // multiple * multiple) for side in (width, height))
        raise MemreelError(
            f"{setting}: {width}x{height} does not fit this model, whose sides are multiples of "
            f"{multiple}. Use {'x'.join(map(str, near))}."
        )


def check_frames(frames: int, stride: int) -> None:
    if not isinstance(frames, int) or frames <= stride or frames % stride != 1:
        below = max(stride + 1, (int(frames) - 1) // stride * stride + 1)
        raise MemreelError(
            f"frames={frames} does not fit this model, which needs {stride}k+1. "
            f"Use {below} or {below + stride}."
        )
