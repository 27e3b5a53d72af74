"""The sampler of Wan's Turbo: predict the clean latent, then add fresh noise for the next level."""

from functools import cache
from typing import Any

from generators.runtime import library_class

#: The shift that Turbo was trained with. Its own pipeline samples with 8.
TRAINED_SHIFT = 5.0


def turbo_scheduler(shift: float = TRAINED_SHIFT) -> Any:
    return _scheduler_class()(shift=shift, stochastic_sampling=True)


@cache
def _scheduler_class() -> Any:
    base = library_class("diffusers", "FlowMatchEulerDiscreteScheduler")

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
