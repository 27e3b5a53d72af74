"""The real library classes with tiny random weights, saved to disk to be loaded by path."""

import string
from functools import cached_property


def _tokenizer():
    from tokenizers import Regex, Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    vocabulary = {token: i for i, token in enumerate(["<pad>", "<unk>", *string.printable])}
    backend = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Split(Regex("."), "isolated")
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<pad>", unk_token="<unk>"
    )
    tokenizer.chat_template = "{{ messages[0].content }}"
    return tokenizer


def _qwen(layers):
    from transformers import Qwen3Config

    return Qwen3Config(
        vocab_size=128,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=layers,
        num_attention_heads=2,
        num_key_value_heads=1,
        head_dim=8,
    )


_SMALL = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
_WAN = {"num_attention_heads": 2, "attention_head_dim": 12, "text_dim": 16, "ffn_dim": 16}


class Miniatures:
    def __init__(self, folder):
        self._folder = folder

    def _saved(self, name, *parts):
        for part in parts:
            part.save_pretrained(self._folder / name)
        return self._folder / name

    @staticmethod
    def _libraries(seed=0):
        import diffusers
        import torch
        import transformers

        torch.manual_seed(seed)
        return diffusers, transformers

    @cached_property
    def qwen(self):
        _, t = self._libraries()
        return self._saved("qwen", t.Qwen3Model(_qwen(2)), _tokenizer())

    @cached_property
    def qwen_vl(self):
        """With deepstack and M-RoPE, and weights so large that every position counts."""
        from tokenizers.pre_tokenizers import ByteLevel

        _, t = self._libraries()
        special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|vision_start|>"]
        special += ["<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
        vocabulary = {s: i for i, s in enumerate([*special, *sorted(ByteLevel.alphabet())])}
        tokenizer = t.Qwen2Tokenizer(vocab=vocabulary, merges=[], extra_special_tokens=special[1:])
        tokenizer.chat_template = (
            "{% for m in messages %}<|im_start|>{{ m.role }}\n{% for part in m.content %}"
            "{{ part.text or '<|vision_start|><|image_pad|><|vision_end|>' }}{% endfor %}"
            "<|im_end|>\n{% endfor %}"
            "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
        )
        rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
        text = {**_SMALL, "num_hidden_layers": 2, "num_key_value_heads": 1, "head_dim": 8}
        vision = {"hidden_size": 16, "intermediate_size": 16, "depth": 2, "num_heads": 2}
        config = t.Qwen3VLConfig(
            text_config={**text, "vocab_size": 320, "rope_parameters": rope},
            vision_config={**vision, "out_hidden_size": 16, "deepstack_visual_indexes": [0]},
            vision_start_token_id=3,
            vision_end_token_id=4,
            image_token_id=5,
            video_token_id=6,
        )
        model = t.Qwen3VLForConditionalGeneration(config)
        for weights in model.parameters():
            if weights.ndim > 1:
                weights.data.normal_(std=0.3)
        size = {"shortest_edge": 32**2, "longest_edge": 256**2}
        images = t.Qwen2VLImageProcessorPil(size=size, patch_size=16)
        return self._saved("qwen_vl", model, images, tokenizer)

    @cached_property
    def siglip(self):
        _, t = self._libraries()
        text = {**_SMALL, "vocab_size": 128, "bos_token_id": 0, "eos_token_id": 0}
        config = t.SiglipConfig(text_config=text, vision_config={**_SMALL, "image_size": 32})
        processor = t.SiglipImageProcessorPil(size={"height": 32, "width": 32})
        return self._saved("siglip", t.SiglipModel(config), processor, _tokenizer())

    @cached_property
    def dinov3(self):
        """With the preprocessing file that the published checkpoint has."""
        _, t = self._libraries()
        config = t.DINOv3ViTConfig(**_SMALL, image_size=32, num_register_tokens=4)
        folder = self._saved("dinov3", t.DINOv3ViTModel(config))
        (folder / "preprocessor_config.json").write_text(
            '{"image_processor_type": "DINOv3ViTImageProcessorFast", "do_resize": true,'
            ' "size": {"height": 32, "width": 32}, "resample": 2, "do_rescale": true,'
            ' "rescale_factor": 0.00392156862745098, "do_normalize": true,'
            ' "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}'
        )
        return folder

    @cached_property
    def dinov2(self):
        _, t = self._libraries()
        config = t.Dinov2Config(**_SMALL, image_size=56)
        sizes = {"size": {"shortest_edge": 56}, "crop_size": {"height": 56, "width": 56}}
        return self._saved("dinov2", t.Dinov2Model(config), t.BitImageProcessorPil(**sizes))

    @cached_property
    def clip(self):
        _, t = self._libraries()
        text = {**_SMALL, "vocab_size": 128, "bos_token_id": 0, "eos_token_id": 0}
        config = t.CLIPConfig(text_config=text, vision_config={**_SMALL, "image_size": 224})
        return self._saved("clip", t.CLIPModel(config), t.CLIPImageProcessorPil(), _tokenizer())

    @cached_property
    def depth_anything(self):
        _, t = self._libraries()
        layers = {**_SMALL, "num_hidden_layers": 4, "out_indices": [1, 2, 3, 4]}
        config = t.DepthAnythingConfig(
            backbone_config=t.Dinov2Config(**layers, image_size=56, reshape_hidden_states=False),
            reassemble_hidden_size=16,
            neck_hidden_sizes=[8] * 4,
            fusion_hidden_size=8,
            head_hidden_size=8,
            initializer_range=0.2,
        )
        processor = t.DPTImageProcessorPil(size={"height": 56, "width": 56})
        return self._saved("depth", t.DepthAnythingForDepthEstimation(config), processor)

    @cached_property
    def sam3(self):
        _, t = self._libraries()
        block = {"hidden_size": 32, "num_attention_heads": 2}
        stack = {**block, "num_layers": 1, "intermediate_size": 16}
        window = {"window_size": 2, "global_attn_indexes": [0], "pretrain_image_size": 56}
        config = t.Sam3Config(
            vision_config={
                "backbone_config": t.Sam3ViTConfig(**_SMALL, **window, image_size=56),
                "fpn_hidden_size": 32,
            },
            text_config={**_SMALL, "vocab_size": 128, "max_position_embeddings": 32},
            geometry_encoder_config=stack,
            detr_encoder_config=stack,
            detr_decoder_config={**stack, "num_queries": 6},
            mask_decoder_config=block,
        )
        return self._saved("sam3", t.Sam3Model(config), _tokenizer())

    @cached_property
    def grounding_dino(self):
        _, t = self._libraries()
        backbone = t.SwinConfig(
            embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, window_size=2, out_indices=[2, 3, 4]
        )
        sizes = {"d_model": 32, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "num_queries": 4}
        config = t.GroundingDinoConfig(
            backbone_config=backbone,
            text_config={**_SMALL, "model_type": "bert", "vocab_size": 1100},
            encoder_layers=1,
            decoder_layers=2,
            **sizes,
        )
        words = {f"[unused{i}]": i for i in range(1100)}
        special = {"[PAD]": 0, "[UNK]": 100, "[CLS]": 101, "[SEP]": 102, ".": 1012, "boat": 500}
        vocabulary = {w: i for w, i in words.items() if i not in special.values()} | special
        size = {"shortest_edge": 64, "longest_edge": 128}
        return self._saved(
            "grounding_dino",
            t.GroundingDinoForObjectDetection(config),
            t.GroundingDinoImageProcessorPil(size=size),
            t.BertTokenizer(vocab=vocabulary),
        )

    @cached_property
    def flux(self):
        d, t = self._libraries()
        pipeline = d.Flux2KleinPipeline(
            scheduler=d.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True),
            vae=d.AutoencoderKLFlux2(
                block_out_channels=(4,) * 4,
                layers_per_block=1,
                latent_channels=2,
                norm_num_groups=1,
            ),
            # The pipeline reads hidden layers 9, 18 and 27.
            text_encoder=t.Qwen3ForCausalLM(_qwen(27)),
            tokenizer=_tokenizer(),
            transformer=d.Flux2Transformer2DModel(
                in_channels=8,
                num_layers=1,
                num_single_layers=1,
                attention_head_dim=16,
                num_attention_heads=2,
                joint_attention_dim=48,
                axes_dims_rope=(4, 4, 4, 4),
                guidance_embeds=False,
            ),
            is_distilled=True,
        )
        return self._saved("flux", pipeline)

    def _wan_parts(self, **vae):
        d, t = self._libraries()
        text = t.UMT5Config(vocab_size=128, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2)
        latents = {"z_dim": 4, "latents_mean": [0.0] * 4, "latents_std": [1.0] * 4}
        return {
            "tokenizer": _tokenizer(),
            "text_encoder": t.UMT5EncoderModel(text),
            "vae": d.AutoencoderKLWan(
                base_dim=4, dim_mult=[1] * 4, num_res_blocks=1, **latents, **vae
            ),
            "scheduler": d.UniPCMultistepScheduler(
                prediction_type="flow_prediction", use_flow_sigmas=True, flow_shift=5.0
            ),
        }

    def _wan_transformer(self, seed):
        d, _ = self._libraries(seed)
        return d.WanTransformer3DModel(in_channels=4, out_channels=4, num_layers=1, **_WAN)

    @cached_property
    def wan(self):
        """Shaped like TI2V-5B: a patchified VAE of stride 16, and timesteps per token."""
        d, _ = self._libraries()
        parts = self._wan_parts(
            in_channels=12, out_channels=12, patch_size=2, is_residual=True, scale_factor_spatial=16
        )
        transformer = self._wan_transformer(1)
        return self._saved(
            "wan",
            d.WanImageToVideoPipeline(**parts, transformer=transformer, expand_timesteps=True),
        )

    @cached_property
    def wan_turbo(self):
        return self._saved("turbo/transformer", self._wan_transformer(2)).parent

    @cached_property
    def vace(self):
        d, _ = self._libraries()
        transformer = d.WanVACETransformer3DModel(
            in_channels=4,
            out_channels=4,
            num_layers=2,
            vace_layers=[0],
            vace_in_channels=72,
            **_WAN,
        )
        return self._saved("vace", d.WanVACEPipeline(**self._wan_parts(), transformer=transformer))

    @property
    def encoders(self):
        """Overrides that put these in place of every encoder."""
        return [
            f"prompt_encoder.model={self.qwen}",
            f"text_frame_encoder.model={self.siglip}",
            f"frame_encoder.model={self.dinov3}",
        ]

    @property
    def diffusion(self):
        """Overrides for FLUX and Wan Turbo on the CPU."""
        return [
            "keyframe=flux_klein_4b", f"keyframe.model={self.flux}", "keyframe.steps=1",
            "keyframe.width=48", "keyframe.height=16",
            "video=wan_turbo", f"video.model={self.wan}", f"video.turbo={self.wan_turbo}",
            "video.width=64", "video.height=32", "video.frames=5", "video.fps=2", "video.steps=1",
        ]  # fmt: skip
