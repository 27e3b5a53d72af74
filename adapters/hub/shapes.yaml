# The published shapes of the GPU stacks' models: where each config file differs from its class's
# defaults. `dtype` (for diffusers, `_dtype`) is that of the stored weights. With these, nothing has
# to be downloaded to predict or rehearse a run.
black-forest-labs/FLUX.2-klein-4B: &flux
  model_index.json:
    is_distilled: true
    scheduler: [diffusers, FlowMatchEulerDiscreteScheduler]
    text_encoder: [transformers, Qwen3ForCausalLM]
    tokenizer: [transformers, PreTrainedTokenizerFast]
    transformer: [diffusers, Flux2Transformer2DModel]
    vae: [diffusers, AutoencoderKLFlux2]
  scheduler/scheduler_config.json: {use_dynamic_shifting: true}
  text_encoder/config.json: &qwen3_4b
    model_type: qwen3
    dtype: bfloat16
    hidden_size: 2560
    intermediate_size: 9728
    num_hidden_layers: 36
    num_attention_heads: 32
    num_key_value_heads: 8
    head_dim: 128
    vocab_size: 151936
    tie_word_embeddings: true
  transformer/config.json: &flux_transformer
    _dtype: bfloat16
    num_layers: 5
    num_single_layers: 20
    num_attention_heads: 24
    joint_attention_dim: 7680
    guidance_embeds: false
  vae/config.json: {_dtype: bfloat16, block_out_channels: [128, 256, 512, 512]}

black-forest-labs/FLUX.2-klein-9b-kv:
  <<: *flux
  text_encoder/config.json:
    {<<: *qwen3_4b, hidden_size: 4096, intermediate_size: 12288, tie_word_embeddings: false}
  transformer/config.json:
    <<: *flux_transformer
    num_layers: 8
    num_single_layers: 24
    num_attention_heads: 32
    joint_attention_dim: 12288

Wan-AI/Wan2.2-TI2V-5B-Diffusers: &wan
  model_index.json: &wan_index
    expand_timesteps: true
    scheduler: [diffusers, UniPCMultistepScheduler]
    text_encoder: [transformers, UMT5EncoderModel]
    tokenizer: [transformers, PreTrainedTokenizerFast]
    transformer: [diffusers, WanTransformer3DModel]
    vae: [diffusers, AutoencoderKLWan]
  scheduler/scheduler_config.json:
    {prediction_type: flow_prediction, use_flow_sigmas: true, flow_shift: 5.0}
  text_encoder/config.json:
    model_type: umt5
    dtype: bfloat16
    d_model: 4096
    d_ff: 10240
    num_layers: 24
    num_heads: 64
    d_kv: 64
    vocab_size: 256384
  transformer/config.json: &wan_transformer
    patch_size: [1, 2, 2]
    num_layers: 30
    num_attention_heads: 24
    ffn_dim: 14336
    in_channels: 48
    out_channels: 48
  vae/config.json:
    base_dim: 160
    decoder_base_dim: 256
    z_dim: 48
    is_residual: true
    patch_size: 2
    in_channels: 12
    out_channels: 12
    scale_factor_spatial: 16
    # Placeholders of the right length.
    latents_mean: [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                   0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
    latents_std: [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                  1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]

yetter-ai/Wan2.2-TI2V-5B-Turbo-Diffusers:
  transformer/config.json: {<<: *wan_transformer, _dtype: bfloat16}

Wan-AI/Wan2.1-VACE-1.3B-diffusers:
  <<: *wan
  model_index.json:
    {<<: *wan_index, expand_timesteps: false, transformer: [diffusers, WanVACETransformer3DModel]}
  transformer/config.json:
    patch_size: [1, 2, 2]
    num_layers: 30
    num_attention_heads: 12
    ffn_dim: 8960
    vace_layers: [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28]
  vae/config.json: {}

Qwen/Qwen3-Embedding-4B:
  config.json: *qwen3_4b

Qwen/Qwen3-Embedding-0.6B:
  config.json:
    <<: *qwen3_4b
    hidden_size: 1024
    intermediate_size: 3072
    num_hidden_layers: 28
    num_attention_heads: 16

google/siglip2-base-patch16-512:
  config.json:
    model_type: siglip
    text_config: {vocab_size: 256000}
    vision_config: {image_size: 512}
  preprocessor_config.json:
    {image_processor_type: SiglipImageProcessor, size: {height: 512, width: 512}}

facebook/dinov2-base:
  config.json: {model_type: dinov2, image_size: 518}
  preprocessor_config.json: {image_processor_type: BitImageProcessor, size: {shortest_edge: 256}}

facebook/dinov3-vitb16-pretrain-lvd1689m:
  config.json:
    model_type: dinov3_vit
    hidden_size: 768
    intermediate_size: 3072
    num_attention_heads: 12
    num_register_tokens: 4
  preprocessor_config.json: {size: {height: 224, width: 224}}

IDEA-Research/grounding-dino-base:
  config.json:
    model_type: grounding-dino
    backbone_config:
      model_type: swin
      embed_dim: 128
      depths: [2, 2, 18, 2]
      num_heads: [4, 8, 16, 32]
      window_size: 12
      image_size: 384
      out_indices: [2, 3, 4]
  preprocessor_config.json: {image_processor_type: GroundingDinoImageProcessor}

Qwen/Qwen3-VL-8B-Instruct: &qwen3_vl
  config.json: &qwen3_vl_config
    model_type: qwen3_vl
    dtype: bfloat16
    text_config: &qwen3_vl_text
      hidden_size: 4096
      intermediate_size: 12288
      num_hidden_layers: 36
      num_key_value_heads: 8
      max_position_embeddings: 262144
      rope_parameters:
        {rope_type: default, rope_theta: 5000000, mrope_section: [24, 20, 20], mrope_interleaved: true}
    vision_config: {out_hidden_size: 4096}
    # The stand-in tokenizer numbers its special tokens from 0.
    vision_start_token_id: 3
    vision_end_token_id: 4
    image_token_id: 5
    video_token_id: 6
  preprocessor_config.json:
    image_processor_type: Qwen2VLImageProcessorFast
    size: {shortest_edge: 65536, longest_edge: 16777216}
    patch_size: 16
    image_mean: [0.5, 0.5, 0.5]
    image_std: [0.5, 0.5, 0.5]
  tokenizer_config.json:
    pad_token: <|endoftext|>
    eos_token: <|im_end|>
    extra_special_tokens: [<|endoftext|>, <|im_start|>, <|im_end|>, <|vision_start|>,
                           <|vision_end|>, <|image_pad|>, <|video_pad|>]
    chat_template: "\
      {% for message in messages %}<|im_start|>{{ message.role + '\\n' }}\
      {% for part in message.content %}\
      {{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}\
      {% endfor %}<|im_end|>{{ '\\n' }}{% endfor %}\
      {% if add_generation_prompt %}<|im_start|>{{ 'assistant\\n' }}{% endif %}"

Qwen/Qwen3-VL-32B-Instruct:
  <<: *qwen3_vl
  config.json:
    <<: *qwen3_vl_config
    text_config:
      <<: *qwen3_vl_text
      hidden_size: 5120
      intermediate_size: 25600
      num_hidden_layers: 64
      num_attention_heads: 64
    vision_config: {out_hidden_size: 5120}
