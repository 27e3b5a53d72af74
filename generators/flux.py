"""FLUX.2 klein as a keyframe model, through diffusers."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from PIL import Image

from adapters.hub.checkpoints import Checkpoint
from adapters.machine.devices import torch_dtype
from generators.captions import CaptionTemplate
from generators.diffusion import INDEX, DiffusionModel, Source, check_size, seeded
from generators.keyframe_first import Keyframe
from generators.prompt_cache import TOKENS
from generators.references import fit_reference
from generators.runtime import Runtime, library_class
from testbed import ReferenceImage
from testbed.contracts import SENT_PROMPT
from testbed.video.decode import STILL_WIDTH
from testbed.video.encode import as_uint8

# The pipeline concatenates these hidden states of its text encoder, and uses no later layer.
_TEXT_LAYERS = (9, 18, 27)


class FluxKlein(DiffusionModel):
    """Paints keyframes with FLUX.2 klein. References go in as images, in rank order."""

    overlaps = True
    _role = "keyframe"
    _encoding_class = "Flux2KleinPipeline"
    _dynamic_shapes = True
    kept_settings = ("compile", "caption_template")

    def __init__(
        self,
        model: str,
        *,
        revision: str | None = None,
        kv: bool = False,
        width: int = 832,
        height: int = 480,
        steps: int = 4,
        guidance: float = 1.0,
        style: str = "cinematic film still",
        caption_template: str | None = None,
        device: str = "cuda",
        dtype: str = "bfloat16",
        offload: str = "none",
        attention: str = "sdpa",
        compile: bool | str = False,
    ) -> None:
        runtime = Runtime.validated(device, dtype, offload, attention, compile)
        super().__init__(Checkpoint(str(model), revision, INDEX), runtime)
        # Latents are packed in 2x2 patches.
        self._multiple = 2 ** len(self._checkpoint.config("vae/config.json")["block_out_channels"])
        check_size("keyframe", width, height, self._multiple)
        self.size = width, height
        self._pipeline_class = "Flux2KleinKVPipeline" if kv else "Flux2KleinPipeline"
        self._kv, self._style, self._captions = kv, style, CaptionTemplate(caption_template)
        # The KV pipeline is distilled for guidance and takes no scale.
        self._sampling: dict[str, Any] = {} if kv else {"guidance_scale": guidance}
        # Without an explicit size, the pipeline uses that of the first reference.
        self._sampling |= {"width": width, "height": height, "num_inference_steps": steps}
        is_distilled = kv or self._checkpoint.config(INDEX).get("is_distilled")
        self._is_guided = guidance > 1 and not is_distilled

    def paint(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Keyframe:
        images = [fit_reference(reference.image, self._multiple) for reference in references]
        if (bound := self._captions.bind(prompt, references)) != prompt:
            self.check_length(bound)
        output = self._call(
            bound, image=images or None, generator=seeded(seed), output_type="pt", **self._sampling
        )
        report = {"reference_sizes": [list(image.size) for image in images]}
        (pixels,) = as_uint8(output.images.permute(0, 2, 3, 1))
        sent = self._texts(bound)["prompt_embeds"]
        return Keyframe(Image.fromarray(pixels), {"flux": report, SENT_PROMPT: sent})

    def _count_tokens(self, tokenizer: Any, text: str) -> int:
        turn = [{"role": "user", "content": text}]
        options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
        return super()._count_tokens(tokenizer, tokenizer.apply_chat_template(turn, **options))

    def _texts(self, prompt: str) -> dict[str, str]:
        scene = {"scene": prompt, "subjects": [], "style": self._style}
        negative = {"negative_prompt_embeds": ""} if self._is_guided else {}
        return {"prompt_embeds": json.dumps(scene, ensure_ascii=False), **negative}

    def _text_encoder(self, source: Source) -> Source:
        config = self._text_config()
        # One layer more than is read, because the last layer's state is normalised.
        config.layer_types = config.layer_types[: _TEXT_LAYERS[-1] + 1]
        config.num_hidden_layers = len(config.layer_types)
        without_head = library_class("transformers", "AutoModel")
        return replace(source, cls=without_head, options={"config": config})

    def _embed(self, encoding_pipeline: Any, text: str) -> Any:
        return encoding_pipeline.encode_prompt(
            text, max_sequence_length=TOKENS, text_encoder_out_layers=_TEXT_LAYERS
        )[0]

    def _embedding_width(self, text_config: Any) -> int:
        return len(_TEXT_LAYERS) * int(text_config.hidden_size)

    def _profile_transformer(self, transformer: Any, budget: int) -> object:
        import torch

        width, height = self.size
        image_tokens = width * height // self._multiple**2
        reference_tokens = int(budget * image_tokens * (STILL_WIDTH / width) ** 2)
        config, dtype = transformer.config, torch_dtype(self._runtime.dtype)
        kv_options = {"kv_cache_mode": "extract", "num_ref_tokens": reference_tokens}
        if self._kv:
            # The pipeline's constructor is what gives the transformer its KV processors.
            library_class("diffusers", self._pipeline_class)(None, None, None, None, transformer)
        return transformer(
            hidden_states=torch.empty(
                1, image_tokens + reference_tokens, config.in_channels, dtype=dtype
            ),
            encoder_hidden_states=torch.empty(1, TOKENS, config.joint_attention_dim, dtype=dtype),
            timestep=torch.empty(1, dtype=dtype),
            img_ids=torch.empty(1, image_tokens + reference_tokens, 4),
            txt_ids=torch.empty(1, TOKENS, 4),
            **(kv_options if self._kv and budget else {}),
        )

    def _profile_steps_per_shot(self, name: str) -> float:
        if name == "vae":
            return 1
        passes: int = self._sampling["num_inference_steps"] * (2 if self._is_guided else 1)
        # After the first step, the KV pipeline leaves out the references' tokens.
        return (passes + 1) / 2 if self._kv else passes

    def _warm_up_calls(self) -> list[dict[str, Any]]:
        sampling = self._sampling | {"num_inference_steps": 2, "output_type": "latent"}
        blank = fit_reference(Image.new("RGB", self.size), self._multiple)
        return [sampling | {"image": images} for images in ([blank, blank], None)]

    def _profile_decoder(self, vae: Any) -> object:
        import torch

        sides = (2 * side // self._multiple for side in self.size)
        return vae.decode(torch.empty(1, vae.config.latent_channels, *sides, dtype=vae.dtype))
