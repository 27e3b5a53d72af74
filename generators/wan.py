"""Wan2.2 TI2V-5B as a video model, through diffusers: the base model and its 4-step Turbo."""

from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from adapters.hub.checkpoints import Checkpoint
from adapters.machine.devices import check_dtype, torch_dtype
from generators import wan_decoder
from generators.diffusion import INDEX, DiffusionModel, Source, check_frames, check_size, seeded
from generators.prompt_cache import TOKENS
from generators.runtime import Runtime
from generators.turbo import TRAINED_SHIFT, turbo_scheduler
from testbed import MemreelError, Rendering
from testbed.video.encode import as_uint8

# The first two latent frames are decoded differently from the rest, so profile three.
_PROFILED_LATENTS = 3
# In pixels, as diffusers tiles by default.
_TILE_STRIDE = 192


class WanModel(DiffusionModel):
    """Geometry, decoding and sampling, common to Wan's pipelines.

    `version=1` reproduces runs that were started with it. It leaves the decoder unoptimised,
    resizes with Pillow, and tiles encoding as well as decoding.
    """

    kept_settings = ("compile", "decode_dtype", "vae_tiling", "version")
    _role = "video"
    _encoding_class = "WanPipeline"

    def __init__(
        self,
        model: str,
        *,
        revision: str | None = None,
        width: int = 1280,
        height: int = 704,
        frames: int = 121,
        fps: float = 24,
        steps: int = 50,
        guidance: float = 5.0,
        negative_prompt: str = "",
        shift: float | None = None,
        device: str = "cuda",
        dtype: str = "bfloat16",
        vae_dtype: str = "float32",
        decode_dtype: str | None = None,
        vae_tiling: bool = False,
        offload: str = "none",
        attention: str = "sdpa",
        compile: bool | str = False,
        version: int = 2,
    ) -> None:
        runtime = Runtime.validated(device, dtype, offload, attention, compile)
        super().__init__(Checkpoint(str(model), revision, INDEX), runtime)
        vae = self._checkpoint.config("vae/config.json")
        patch = self._checkpoint.config("transformer/config.json")["patch_size"]
        temporal_scale = vae.get("scale_factor_temporal") or 4
        spatial_scale = vae.get("scale_factor_spatial") or 8
        check_frames(frames, temporal_scale)
        check_size("video", width, height, spatial_scale * patch[-1])
        if shift is not None and not (isinstance(shift, int | float) and 0 < shift <= 100):
            raise MemreelError(f"shift={shift} must be a number above 0, such as 5 or 8.")
        if version not in (1, 2):
            raise MemreelError(f"version={version} is unknown. Use 2, or 1 for an earlier study.")
        self._version = version
        self._vae_dtype, self._tiling = check_dtype(vae_dtype), vae_tiling
        self._decode_dtype = check_dtype(decode_dtype or vae_dtype)
        self._size, self._frames, self._fps = (width, height), frames, fps
        self._latent = (
            (frames - 1) // temporal_scale + 1,
            height // spatial_scale,
            width // spatial_scale,
        )
        self._steps, self._guidance, self._shift = steps, guidance, shift
        self._negative_prompt = negative_prompt or ""

    def fingerprint(self) -> dict[str, Any]:
        # Always recorded, because a stored run without it is read as version 1.
        return super().fingerprint() | {"version": self._version}

    def _cache_key(self) -> Hashable:
        shapes = (self._size, self._frames) if self._runtime.compiles else None
        return self._vae_dtype, self._decode_dtype, self._tiling, self._shift, shapes

    def _sources(self) -> dict[str, Source]:
        sources = super()._sources()
        return sources | {"vae": replace(sources["vae"], dtype=self._vae_dtype)}

    def _adapt(self, name: str, part: Any) -> Any:
        if name == "scheduler" and self._shift is not None:
            key = "flow_shift" if "flow_shift" in part.config else "shift"
            return type(part).from_config(part.config, **{key: self._shift})
        if name == "vae" and self._decode_dtype != self._vae_dtype:
            if self._version > 1:
                wan_decoder.optimise_convolutions(part.decoder)
            wan_decoder.cast_decoder(part.decoder, torch_dtype(self._decode_dtype))
        return part

    def _modules_to_compile(self, name: str, network: Any) -> list[Any]:
        # Tiles come in several shapes, and each would trigger a recompile.
        if name == "vae" and self._version > 1 and not self._tiling:
            return wan_decoder.compilable_modules(network.decoder)
        return super()._modules_to_compile(name, network)

    def _texts(self, prompt: str) -> dict[str, str]:
        negative = {"negative_prompt_embeds": self._negative_prompt} if self._guidance > 1 else {}
        return {"prompt_embeds": prompt, **negative}

    def _embed(self, encoding_pipeline: Any, text: str) -> Any:
        return encoding_pipeline.encode_prompt(
            text, do_classifier_free_guidance=False, max_sequence_length=TOKENS
        )[0]

    def _report(self) -> dict[str, Any]:
        dtypes = {"dtype": self._runtime.dtype, "vae_dtype": self._vae_dtype}
        return {"wan": {**dtypes, "size": list(self._size)}}

    def _sample(self, prompt: str, generator: Any, **conditioning: Any) -> Any:
        """Return (time, channel, height, width) frames in 0..1, on the decoder's device."""
        vae_remedies = [] if self._tiling else ["vae_tiling=true"]
        vae_remedies += ["video.decode_dtype=bfloat16"] if self._decode_dtype == "float32" else []
        output = self._call(
            prompt, vae_remedies, generator=generator, **self._sampling(), **conditioning
        )
        if len(frames := output.frames[0]) != self._frames:
            raise MemreelError(f"Wan returned {len(frames)} frames instead of {self._frames}.")
        return frames

    def _prepare(self, pipeline: Any, generator: Any) -> None:
        pipeline.vae.use_tiling = self._tiling and self._version == 1

    def _sampling(self) -> dict[str, Any]:
        return {
            "width": self._size[0],
            "height": self._size[1],
            "num_frames": self._frames,
            "num_inference_steps": self._steps,
            "guidance_scale": self._guidance,
            "output_type": "pt",
            "callback_on_step_end": _enable_tiling if self._tiling else None,
        }

    def _profile_steps_per_shot(self, name: str) -> float:
        if name != "vae":
            return self._steps * (2 if self._guidance > 1 else 1)
        length = self._latent[0]
        per_latent = (self._frames - 1) / (length - 1)
        decoded = 1 + per_latent * (min(length, _PROFILED_LATENTS) - 1)
        tiles = max(1, self._size[0] * self._size[1] / _TILE_STRIDE**2) if self._tiling else 1
        return tiles * self._frames / decoded

    def _profile_transformer(self, transformer: Any, budget: int) -> object:
        return transformer(**self._empty_inputs(transformer.config, self._latent))

    def _empty_inputs(self, config: Any, latent: tuple[int, int, int]) -> dict[str, Any]:
        import torch

        dtype = torch_dtype(self._runtime.dtype)
        tokens = int(np.prod(latent) // np.prod(config.patch_size))
        per_token = self._checkpoint.config(INDEX).get("expand_timesteps")
        return {
            "hidden_states": torch.empty(1, config.in_channels, *latent, dtype=dtype),
            "timestep": torch.empty((1, tokens) if per_token else (1,)),
            "encoder_hidden_states": torch.empty(1, TOKENS, config.text_dim, dtype=dtype),
        }

    def _profile_decoder(self, vae: Any) -> object:
        """Decode three frames of one tile. Later frames and further tiles need no more memory."""
        import torch

        length, *sides = self._latent
        tile = vae.tile_sample_min_height // vae.spatial_compression_ratio
        sides = [min(side, tile) for side in sides] if self._tiling else sides
        dtype, pixels = torch_dtype(self._vae_dtype), (3, self._frames, *self._size)
        decoded_so_far = torch.empty(2, *pixels, dtype=dtype)
        length = min(length, _PROFILED_LATENTS)
        vae.decode(torch.empty(1, vae.config.z_dim, length, *sides, dtype=dtype))
        # Joining, clamping and scaling each make a copy.
        return decoded_so_far, torch.empty(3, *pixels, dtype=dtype)

    def _output_bytes(self) -> int:
        # The clip, plus a copy while it is downscaled.
        return 2 * 3 * self._frames * self._size[0] * self._size[1]


def _enable_tiling(pipeline: Any, *_: object) -> dict[str, Any]:
    """A step callback that enables tiling after encoding, where it would change the latents."""
    pipeline.vae.enable_tiling()
    return {}


class WanImageToVideo(WanModel):
    """Upscales the keyframe to the model's size, animates it, and downscales the clip.

    `turbo` names distilled transformer weights, used with the base model's VAE and text encoder.
    """

    overlaps = True
    runtime_settings = (*WanModel.runtime_settings, "turbo", "turbo_revision", "turbo_subfolder")
    checkpoint_settings = ("model", "turbo")
    _pipeline_class = "WanImageToVideoPipeline"

    def __init__(
        self,
        model: str,
        *,
        turbo: str | None = None,
        turbo_revision: str | None = None,
        turbo_subfolder: str = "transformer",
        lead_in: str = "A beautiful cinematic video of ",
        **settings: Any,
    ) -> None:
        super().__init__(model, **settings)
        marker = f"{turbo_subfolder}/config.json".lstrip("/")
        self._turbo = Checkpoint(str(turbo), turbo_revision, marker) if turbo else None
        self._turbo_subfolder, self._lead_in = turbo_subfolder, lead_in

    def fingerprint(self) -> dict[str, Any]:
        if not self._turbo:
            return super().fingerprint()
        turbo = {f"turbo_{key}": value for key, value in self._turbo.fingerprint().items()}
        # An explicit default shift must give the same fingerprint as an omitted one.
        return (
            super().fingerprint()
            | turbo
            | ({"shift": None} if self._shift == TRAINED_SHIFT else {})
        )

    def animate(self, keyframe: Image.Image, prompt: str, seed: int) -> Rendering:
        upscaled = keyframe.resize(self._size, Image.Resampling.LANCZOS)
        frames = self._sample(prompt, seeded(seed), image=upscaled)
        resize = _resize if self._version > 1 else _resize_with_pillow
        return Rendering(resize(frames, keyframe.size), self._fps, report=self._report())

    def _prepare(self, pipeline: Any, generator: Any) -> None:
        super()._prepare(pipeline, generator)
        if self._turbo:
            pipeline.scheduler.noise = generator

    def _warm_up_calls(self) -> list[dict[str, Any]]:
        return [
            self._sampling() | {"num_inference_steps": 1, "image": Image.new("RGB", self._size)}
        ]

    def _texts(self, prompt: str) -> dict[str, str]:
        mentions_video = "video" in prompt.lower() or "motion" in prompt.lower()
        return super()._texts(prompt if mentions_video else self._lead_in + prompt)

    def _sources(self) -> dict[str, Source]:
        sources = super()._sources()
        if self._turbo:
            sources["transformer"] = replace(
                sources["transformer"], checkpoint=self._turbo, subfolder=self._turbo_subfolder
            )
        return sources

    def _adapt(self, name: str, part: Any) -> Any:
        if name == "scheduler" and self._turbo:
            return turbo_scheduler(self._shift or TRAINED_SHIFT)
        return super()._adapt(name, part)


def _resize(frames: Any, size: tuple[int, int]) -> NDArray[np.uint8]:
    """Resize on the frames' device, so that only the finished bytes are copied to the host."""
    from torch.nn.functional import interpolate

    if frames.shape[2:] != size[::-1]:
        frames = interpolate(frames.float(), size[::-1], mode="bilinear", antialias=True)
    return as_uint8(frames.permute(0, 2, 3, 1))


def _resize_with_pillow(frames: Any, size: tuple[int, int]) -> NDArray[np.uint8]:
    def resize_frame(frame: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BILINEAR))

    with ThreadPoolExecutor(8) as pool:
        return np.stack(list(pool.map(resize_frame, as_uint8(frames.permute(0, 2, 3, 1)))))
