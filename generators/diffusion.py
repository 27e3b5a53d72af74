"""The base class of diffusers models. Pipelines load part by part, without the text encoder."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from adapters.hub.checkpoints import Checkpoint
from adapters.hub.meta_model import total_bytes
from adapters.machine.devices import check_convolutions, is_emulated, torch_dtype
from adapters.machine.gpu_turns import yield_gpu_lock
from adapters.machine.offload import repeated_blocks
from generators.captions import CaptionTemplate
from generators.kernel_checks import check_attention, check_compiler
from generators.prompt_cache import MAX_CACHED_TOKENS, TOKENS, Encode, PromptCache
from generators.runtime import Runtime, compile_failure, free_pipelines, library_class
from memreel.common.errors import ContractError
from memreel.common.log import detail, inform, warn
from testbed import MemreelError
from testbed.components import Component, Footprint

INDEX = "model_index.json"
_TEXT_PARTS = ("text_encoder", "tokenizer")


@dataclass(frozen=True)
class Source:
    """Where one of a pipeline's parts comes from."""

    checkpoint: Checkpoint
    cls: Any
    subfolder: str
    dtype: str
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def is_network(self) -> bool:
        return hasattr(self.cls, "forward") or hasattr(self.cls, "_model_mapping")

    def load(self, device: str = "cpu") -> Any:
        if not self.is_network:
            return self.checkpoint.load(self.cls, self.subfolder, **self.options)
        dtype, name = torch_dtype(self.dtype), f"{Path(self.checkpoint.name).name} {self.subfolder}"
        detail(f"Loading {name}")
        options = self.options | ({"device_map": device} if device.startswith("cuda") else {})
        network = self.checkpoint.load_weights(self.cls, self.subfolder, dtype=dtype, **options)

        def before_each_step(*_: object) -> None:
            detail(f"Running {name}")
            yield_gpu_lock()

        # A VAE's own `forward` is never called, so hook its decoder.
        getattr(network, "decoder", network).register_forward_pre_hook(before_each_step)
        return network

    def meta_model(self) -> Any:
        dtype = torch_dtype(self.dtype)
        return self.checkpoint.skeleton(self.cls, self.subfolder, dtype=dtype, **self.options)


class DiffusionModel(Component):
    runtime_settings: tuple[str, ...] = ("model", "revision", "offload")
    checkpoint_settings: tuple[str, ...] = ("model",)
    kept_settings: tuple[str, ...] = ("compile",)
    #: A process holds one pipeline for each role.
    _role: str
    _pipeline_class: str
    #: The pipeline whose `encode_prompt` works with the text encoder alone.
    _encoding_class: str
    #: Whether the transformer's input grows with the references.
    _dynamic_shapes = False
    _captions = CaptionTemplate(None)

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self._checkpoint, self._runtime = checkpoint, runtime
        self._prompts = PromptCache(self._new_encoder, runtime)

    def fingerprint(self) -> dict[str, Any]:
        return self._checkpoint.fingerprint()

    def check(self) -> None:
        runtime = self._runtime
        check_convolutions(runtime.device)
        check_attention(runtime.attention, runtime.device, runtime.dtype)
        if runtime.compiles:
            check_compiler(runtime.device)
        if is_emulated(runtime.device, runtime.dtype):
            warn(
                f"This CPU has no {runtime.dtype} instructions, so shots take far longer. "
                "keyframe.dtype=float32 video.dtype=float32 is quicker, in twice the memory."
            )

    def fetch(self) -> None:
        for source in self._sources().values():
            if not source.is_network:
                source.checkpoint.folder(source.subfolder)
            elif hasattr(source.cls, "load_config"):
                source.checkpoint.check_tensors(source.cls, source.subfolder)
            else:
                # transformers renames tensors on load, so their names cannot be checked earlier.
                source.checkpoint.check_files(source.subfolder)

    def encode_ahead(self, prompts: Iterable[str]) -> None:
        self._prompts.expect(text for prompt in prompts for text in self._texts(prompt).values())

    def check_length(self, prompt: str) -> None:
        """Refuse a prompt with added text or captions, if the pipeline would truncate it."""
        counts = (self._count_tokens(self._tokenizer, t) for t in self._texts(prompt).values())
        if (tokens := max(counts, default=0)) > TOKENS:
            raise ContractError(
                f"With what the memory adds, the prompt has {tokens} tokens, and the {self._role} "
                f"model reads {TOKENS}. Add less text, or shorten this prompt: {prompt[:60]!r}"
            )

    def load(self) -> Any:
        key = (self._pipeline_class, self._cache_key(), *sorted(self.fingerprint().items()))
        return self._runtime.pipeline(self._role, key, lambda: self._warm_up(self._new_pipeline()))

    def footprints(self, budget: int) -> Iterator[Footprint]:
        from adapters.machine.work_counter import count_work

        for name, source in self._sources().items():
            if not source.is_network:
                continue
            full_network = source.meta_model()
            if name == "text_encoder":
                network = self._text_encoder(source).meta_model()
                token_bytes = (
                    self._embedding_width(network.config) * torch_dtype(source.dtype).itemsize
                )
                estimates: dict[str, Any] = {
                    "between_shots": True,
                    "reads_captions": self._captions.template is not None,
                    "output": MAX_CACHED_TOKENS * token_bytes,
                }
            else:
                network = self._adapt(name, source.meta_model())
                work, working = count_work(network, self._profile_step(name, budget))
                estimates = {
                    "working": working,
                    "work": work * self._profile_steps_per_shot(name),
                    "is_compiled": bool(
                        self._runtime.compile and self._modules_to_compile(name, network)
                    ),
                    "output": self._output_bytes() if name == "vae" else 0,
                }
            blocks = [total_bytes(block.parameters()) for block in repeated_blocks(network)]
            weights = total_bytes(network.parameters())
            yield source.checkpoint.footprint(
                full_network,
                source.subfolder,
                weights=weights,
                weights_by_block=weights - sum(blocks) + max(blocks, default=0),
                **estimates,
            )

    def _texts(self, prompt: str) -> dict[str, str]:
        """Return the texts to encode, keyed by the pipeline's argument for each embedding."""
        raise NotImplementedError

    def _embed(self, encoding_pipeline: Any, text: str) -> Any:
        raise NotImplementedError

    @cached_property
    def _tokenizer(self) -> Any:
        return self._sources()["tokenizer"].load()

    def _count_tokens(self, tokenizer: Any, text: str) -> int:
        return len(tokenizer(text)["input_ids"])

    def _embedding_width(self, text_config: Any) -> int:
        return int(text_config.hidden_size)

    def _profile_transformer(self, transformer: Any, budget: int) -> object:
        """Run one denoising step, on empty tensors of a real shot's shapes."""
        raise NotImplementedError

    def _profile_decoder(self, vae: Any) -> object:
        raise NotImplementedError

    def _profile_steps_per_shot(self, name: str) -> float:
        """Return the work of one shot, as a multiple of this network's profiled step."""
        raise NotImplementedError

    def _output_bytes(self) -> int:
        return 0

    def _prepare(self, pipeline: Any, generator: Any) -> None:
        """Set pipeline state that `__call__` has no argument for."""

    def _warm_up_calls(self) -> list[dict[str, Any]]:
        """Return the arguments of warm-up calls that compile every graph that shots will need."""
        return []

    def _modules_to_compile(self, name: str, network: Any) -> list[Any]:
        return repeated_blocks(network) if name.startswith("transformer") else []

    def _cache_key(self) -> Hashable:
        """Return settings that are built into the loaded pipeline."""
        return ()

    def _text_encoder(self, source: Source) -> Source:
        return source

    def _adapt(self, name: str, part: Any) -> Any:
        return part

    def _sources(self) -> dict[str, Source]:
        parameters = inspect.signature(library_class("diffusers", self._pipeline_class)).parameters
        return {
            name: Source(self._checkpoint, library_class(*entry), name, self._runtime.dtype)
            for name, entry in self._checkpoint.config(INDEX).items()
            if name in parameters and isinstance(entry, list) and entry[0]
        }

    def _call(self, prompt: str, vae_remedies: Sequence[str] = (), **arguments: Any) -> Any:
        embeddings = {name: self._prompts.get(text) for name, text in self._texts(prompt).items()}
        pipeline = self.load()
        self._prepare(pipeline, arguments["generator"])
        with self._runtime.gpu_context(vae_remedies):
            try:
                return pipeline(**embeddings, **arguments)
            finally:
                # A failed decode would leave its feature maps behind.
                getattr(pipeline.vae, "clear_cache", lambda: None)()

    def _new_pipeline(self) -> Any:
        sources = {n: source for n, source in self._sources().items() if n not in _TEXT_PARTS}
        parts = {name: self._load_component(name, source) for name, source in sources.items()}
        return self._assemble_pipeline(self._pipeline_class, parts)

    def _warm_up(self, pipeline: Any) -> Any:
        """Compile now, on fixed inputs, so that no kernel depends on which shot comes first."""
        import torch

        runtime = self._runtime
        if not (runtime.compiles and (calls := self._warm_up_calls())):
            return pipeline
        inform(f"Compiling the {self._role} model, which takes about a minute the first time.")
        width = self._embedding_width(self._text_config())
        blank = torch.zeros(1, TOKENS, width, dtype=torch_dtype(runtime.dtype)).to(runtime.device)
        try:
            for arguments in calls:
                self._prepare(pipeline, generator := seeded(0))
                pipeline(**dict.fromkeys(self._texts(""), blank), generator=generator, **arguments)
        except import_module("torch._dynamo.exc").TorchDynamoException as error:
            raise compile_failure(runtime.device, error) from error
        free_pipelines([])
        return pipeline

    def _text_config(self) -> Any:
        return self._checkpoint.load(library_class("transformers", "AutoConfig"), "text_encoder")

    def _new_encoder(self, stays_loaded: bool) -> Encode:
        import torch

        sources, runtime = self._sources(), self._runtime
        source = self._text_encoder(sources["text_encoder"])
        # One that is freed again has the GPU to itself, and needs no copy on the host.
        if runtime.offload == "sequential" or (stays_loaded and runtime.offload == "model"):
            network = runtime.place(source.load())
        else:
            network = source.load(runtime.device).to(runtime.device)
        parts = {"text_encoder": network, "tokenizer": sources["tokenizer"].load()}
        pipeline = self._assemble_pipeline(self._encoding_class, parts)

        def encode(text: str) -> Any:
            with torch.no_grad():
                return self._embed(pipeline, text).to(torch_dtype(runtime.dtype))

        return encode

    def _load_component(self, name: str, source: Source) -> Any:
        """Load a pipeline component, set up attention and compilation, and place it."""
        runtime = self._runtime
        load_device = runtime.device if runtime.offload == "none" else "cpu"
        part = self._adapt(name, source.load(load_device))
        if not source.is_network:
            return part
        is_transformer = name.startswith("transformer")
        if is_transformer and runtime.attention != "sdpa":
            part.set_attention_backend(runtime.attention)
        if runtime.compiles:
            dynamic = is_transformer and self._dynamic_shapes
            runtime.compile_each(self._modules_to_compile(name, part), dynamic)
        return runtime.place(part)

    def _assemble_pipeline(self, class_name: str, parts: dict[str, Any]) -> Any:
        pipeline_class, index = (
            library_class("diffusers", class_name),
            self._checkpoint.config(INDEX),
        )
        arguments: dict[str, Any] = {}
        for name, parameter in inspect.signature(pipeline_class).parameters.items():
            if name in parts:
                arguments[name] = parts[name]
            elif name in index and not isinstance(index[name], list):
                arguments[name] = index[name]
            elif parameter.default is parameter.empty:
                arguments[name] = None
        pipeline = pipeline_class(**arguments)
        pipeline.set_progress_bar_config(disable=True)
        return pipeline

    def _profile_step(self, name: str, budget: int) -> Callable[[Any], object]:
        if name.startswith("transformer"):
            return lambda transformer: self._profile_transformer(transformer, budget)
        return self._profile_decoder if name == "vae" else lambda network: None


def seeded(seed: int) -> Any:
    """Make a generator on the CPU, so that noise is the same with any device and offload mode."""
    import torch

    return torch.Generator("cpu").manual_seed(seed)


def check_size(setting: str, width: int, height: int, multiple: int) -> None:
    if not (isinstance(width, int) and isinstance(height, int)):
        raise MemreelError(f"{setting}.width and {setting}.height must be whole numbers.")
    if min(width, height) < multiple or width % multiple or height % multiple:
        nearest = (max(multiple, side // multiple * multiple) for side in (width, height))
        raise MemreelError(
            f"{setting}: {width}x{height} does not fit this model, whose sides are multiples of "
            f"{multiple}. Use {'x'.join(map(str, nearest))}."
        )


def check_frames(frames: int, stride: int) -> None:
    if not isinstance(frames, int) or frames <= stride or frames % stride != 1:
        below = max(stride + 1, (int(frames) - 1) // stride * stride + 1)
        raise MemreelError(
            f"frames={frames} does not fit this model, which needs {stride}k+1. "
            f"Use {below} or {below + stride}."
        )
