"""Wan2.2 TI2V-5B as a video model, through diffusers: the base model and its 4-step Turbo."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from adapters.devices import check_dtype, torch_dtype
from adapters.hub import Checkpoint
from generators.diffusion import Runtime, check_frames, check_size, diffusers_class, seeded
from testbed import MemreelError, Rendering
from testbed.encoding import as_uint8

_TURBO_SHIFT = 5.0


class WanModel:
    """Loading and geometry, common to Wan's pipelines."""

    runtime_settings: tuple[str, ...] = ("model", "revision", "offload")
    _pipeline_class: str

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
        device: str = "cuda",
        dtype: str = "bfloat16",
        vae_dtype: str = "float32",
        vae_tiling: bool = False,
        offload: str = "none",
        attention: str = "sdpa",
    ) -> None:
        self._runtime = Runtime.checked(device, dtype, offload, attention)
        self._checkpoint = Checkpoint(str(model), revision, "model_index.json")
        vae = self._checkpoint.config("vae/config.json")
        patch = self._checkpoint.config("transformer/config.json")["patch_size"]
        check_frames(frames, vae.get("scale_factor_temporal") or 4)
        check_size("video", width, height, (vae.get("scale_factor_spatial") or 8) * patch[-1])
        self._vae = check_dtype(vae_dtype), vae_tiling
        self._size, self._frames, self._fps = (width, height), frames, fps
        self._steps, self._guidance, self._negative_prompt = steps, guidance, negative_prompt

    def fingerprint(self) -> dict[str, str]:
        return self._checkpoint.fingerprint()

    def load(self) -> Any:
        key = (self._pipeline_class, self._vae, *sorted(self.fingerprint().items()))
        return self._runtime.pipeline("video", key, self._from_disk)

    def _replaced_parts(self) -> dict[str, Any]:
        return {}

    def _from_disk(self) -> Any:
        vae_dtype, tiling = self._vae
        vae = self._checkpoint.load(
            diffusers_class("AutoencoderKLWan"), subfolder="vae", dtype=torch_dtype(vae_dtype)
        )
        if tiling:
            vae.enable_tiling()
        return self._checkpoint.load(
            diffusers_class(self._pipeline_class),
            vae=vae,
            dtype=torch_dtype(self._runtime.dtype),
            **self._replaced_parts(),
        )

    def _report(self) -> dict[str, Any]:
        dtypes = {"dtype": self._runtime.dtype, "vae_dtype": self._vae[0]}
        return {"wan": {**dtypes, "size": list(self._size)}}

    def _sample(self, prompt: str, generator: Any, **conditioning: Any) -> NDArray[np.uint8]:
        output = self.load()(
            prompt=prompt,
            negative_prompt=self._negative_prompt,
            width=self._size[0],
            height=self._size[1],
            num_frames=self._frames,
            num_inference_steps=self._steps,
            guidance_scale=self._guidance,
            generator=generator,
            output_type="np",
            **conditioning,
        )
        frames = as_uint8(output.frames[0])
        if len(frames) != self._frames:
            raise MemreelError(f"Wan returned {len(frames)} frames instead of {self._frames}.")
        return frames


class WanImageToVideo(WanModel):
    """Enlarges the keyframe to the model's size, animates it, and reduces the clip again.

    `turbo` names distilled transformer weights, used with the base model's VAE and text encoder.
    """

    runtime_settings = (*WanModel.runtime_settings, "turbo", "turbo_revision", "turbo_subfolder")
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

    def fingerprint(self) -> dict[str, str]:
        turbo = self._turbo.fingerprint() if self._turbo else {}
        return super().fingerprint() | {f"turbo_{key}": value for key, value in turbo.items()}

    def _replaced_parts(self) -> dict[str, Any]:
        if self._turbo is None:
            return {}
        transformer = self._turbo.load_weights(
            diffusers_class("WanTransformer3DModel"),
            subfolder=self._turbo_subfolder,
            dtype=torch_dtype(self._runtime.dtype),
        )
        return {"transformer": transformer, "scheduler": turbo_scheduler()}

    def animate(self, keyframe: Image.Image, prompt: str, seed: int) -> Rendering:
        generator = seeded(seed)
        if self._turbo:
            self.load().scheduler.noise = generator
        if "video" not in prompt.lower() and "motion" not in prompt.lower():
            prompt = self._lead_in + prompt
        enlarged = keyframe.resize(self._size, Image.Resampling.LANCZOS)
        frames = self._sample(prompt, generator, image=enlarged)
        # Pillow's bilinear filter antialiases when it reduces.
        reduced = [
            Image.fromarray(f).resize(keyframe.size, Image.Resampling.BILINEAR) for f in frames
        ]
        return Rendering(np.array(reduced), self._fps, report=self._report())


def turbo_scheduler() -> Any:
    """Turbo's sampler: predict the clean latent, then add fresh noise for the next level."""
    return _turbo_scheduler_class()(shift=_TURBO_SHIFT, stochastic_sampling=True)


@cache
def _turbo_scheduler_class() -> Any:
    base = diffusers_class("FlowMatchEulerDiscreteScheduler")

    class TurboScheduler(base):  # type: ignore[misc, valid-type]
        noise: Any = None

        def set_timesteps(self, num_inference_steps: int, device: Any = None) -> None:
            # The stock spacing would end near 0, not at 1/steps.
            levels = [1 - step / num_inference_steps for step in range(num_inference_steps)]
            super().set_timesteps(sigmas=levels, device=device)

        def step(self, *arguments: Any, **options: Any) -> Any:
            # Wan's pipeline passes no generator, which would leave this noise unseeded.
            return super().step(*arguments, **{**options, "generator": self.noise})

    return TurboScheduler
