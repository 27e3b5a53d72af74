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
from generators.diffusion import INDEX, DiffusionModel, Source, check_frames, check_size, seeded
from generators.prompt_cache import TOKENS
from generators.runtime import Runtime
from generators.turbo import TRAINED_SHIFT, turbo_scheduler
from testbed import MemreelError, Rendering
from testbed.video.encoding import as_uint8


class WanModel(DiffusionModel):
    """Geometry, decoding and sampling, common to Wan's pipelines."""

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
        compile: bool = False,
        cache: str | None = None,
        cache_gib: float = 4.0,
    ) -> None:
        runtime = Runtime.checked(device, dtype, offload, attention, compile)
        super().__init__(Checkpoint(str(model), revision, INDEX), runtime, cache, cache_gib)
        vae = self._checkpoint.config("vae/config.json")
        patch = self._checkpoint.config("transformer/config.json")["patch_size"]
        in_time, in_space = (
            vae.get("scale_factor_temporal") or 4,
            vae.get("scale_factor_spatial") or 8,
        )
        check_frames(frames, in_time)
        check_size("video", width, height, in_space * patch[-1])
        if shift is not None and not (isinstance(shift, int | float) and 0 < shift <= 100):
            raise MemreelError(f"shift={shift} must be a number above 0, such as 5 or 8.")
        self._vae_dtype, self._tiling = check_dtype(vae_dtype), vae_tiling
        self._decode_dtype = check_dtype(decode_dtype or vae_dtype)
        self._size, self._frames, self._fps = (width, height), frames, fps
        self._latent = (frames - 1) // in_time + 1, height // in_space, width // in_space
        self._steps, self._guidance, self._shift = steps, guidance, shift
        self._negative_prompt = negative_prompt or ""

    def _variant(self) -> Hashable:
        return self._vae_dtype, self._decode_dtype, self._tiling, self._shift

    def _sources(self) -> dict[str, Source]:
        sources = super()._sources()
        return sources | {"vae": replace(sources["vae"], dtype=self._vae_dtype)}

    def _adapted(self, name: str, part: Any) -> Any:
        if name == "scheduler" and self._shift is not None:
            key = "flow_shift" if "flow_shift" in part.config else "shift"
            return type(part).from_config(part.config, **{key: self._shift})
        if name == "vae" and self._tiling:
            part.enable_tiling()
        if name == "vae" and self._decode_dtype != self._vae_dtype:
            # Encoding in half precision ruins a clip, and decoding in it barely shows.
            dtype = torch_dtype(self._decode_dtype)
            part.decoder.to(dtype)
            part.decoder.register_forward_pre_hook(lambda _, inputs: (inputs[0].to(dtype),))
            part.decoder.register_forward_hook(lambda _, __, pixels: pixels.float())
        return part

    def _texts(self, prompt: str) -> dict[str, str]:
        guided = {"negative_prompt_embeds": self._negative_prompt} if self._guidance > 1 else {}
        return {"prompt_embeds": prompt, **guided}

    def _embed(self, encoding_pipeline: Any, text: str) -> Any:
        return encoding_pipeline.encode_prompt(
            text, do_classifier_free_guidance=False, max_sequence_length=TOKENS
        )[0]

    def _report(self) -> dict[str, Any]:
        dtypes = {"dtype": self._runtime.dtype, "vae_dtype": self._vae_dtype}
        return {"wan": {**dtypes, "size": list(self._size)}}

    def _sample(self, prompt: str, generator: Any, **conditioning: Any) -> NDArray[np.uint8]:
        lighter = [] if self._tiling else ["vae_tiling=true"]
        lighter += ["video.decode_dtype=bfloat16"] if self._decode_dtype == "float32" else []
        output = self._call(
            prompt,
            lighter,
            width=self._size[0],
            height=self._size[1],
            num_frames=self._frames,
            num_inference_steps=self._steps,
            guidance_scale=self._guidance,
            generator=generator,
            output_type="pt",
            **conditioning,
        )
        frames = as_uint8(output.frames[0].permute(0, 2, 3, 1))
        if len(frames) != self._frames:
            raise MemreelError(f"Wan returned {len(frames)} frames instead of {self._frames}.")
        return frames

    def _transform_once(self, transformer: Any, budget: int) -> object:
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

    def _decode_once(self, vae: Any) -> object:
        """Decode three frames of one tile. Later frames and further tiles need no more memory."""
        import torch

        length, *sides = self._latent
        tile = vae.tile_sample_min_height // vae.spatial_compression_ratio
        sides = [min(side, tile) for side in sides] if self._tiling else sides
        dtype, pixels = torch_dtype(self._vae_dtype), (3, self._frames, *self._size)
        decoded_so_far = torch.empty(2, *pixels, dtype=dtype)
        vae.decode(torch.empty(1, vae.config.z_dim, min(length, 3), *sides, dtype=dtype))
        # Joining, clamping and scaling each make a copy.
        return decoded_so_far, torch.empty(3, *pixels, dtype=dtype)

    def _output_bytes(self) -> int:
        # The clip, and the same again while it is reduced.
        return 2 * 3 * self._frames * self._size[0] * self._size[1]


class WanImageToVideo(WanModel):
    """Enlarges the keyframe to the model's size, animates it, and reduces the clip again.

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
        # Naming the default makes no other run.
        return (
            super().fingerprint()
            | turbo
            | ({"shift": None} if self._shift == TRAINED_SHIFT else {})
        )

    def animate(self, keyframe: Image.Image, prompt: str, seed: int) -> Rendering:
        generator = seeded(seed)
        if self._turbo:
            self.load().scheduler.noise = generator
        enlarged = keyframe.resize(self._size, Image.Resampling.LANCZOS)
        frames = self._sample(prompt, generator, image=enlarged)

        def reduced(frame: NDArray[np.uint8]) -> NDArray[np.uint8]:
            # Pillow's bilinear filter antialiases when it reduces.
            image = Image.fromarray(frame).resize(keyframe.size, Image.Resampling.BILINEAR)
            return np.asarray(image)

        with ThreadPoolExecutor(8) as pool:
            clip = np.stack(list(pool.map(reduced, frames)))
        return Rendering(clip, self._fps, report=self._report())

    def _texts(self, prompt: str) -> dict[str, str]:
        speaks_of_video = "video" in prompt.lower() or "motion" in prompt.lower()
        return super()._texts(prompt if speaks_of_video else self._lead_in + prompt)

    def _sources(self) -> dict[str, Source]:
        sources = super()._sources()
        if self._turbo:
            sources["transformer"] = replace(
                sources["transformer"], checkpoint=self._turbo, subfolder=self._turbo_subfolder
            )
        return sources

    def _adapted(self, name: str, part: Any) -> Any:
        if name == "scheduler" and self._turbo:
            return turbo_scheduler(self._shift or TRAINED_SHIFT)
        return super()._adapted(name, part)
