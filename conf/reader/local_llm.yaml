# A language model in this process. These settings suit a CPU, and read English.
_target_: memories.ledger.reader.LocalLlmReader
model: HuggingFaceTB/SmolLM3-3B
revision: null
device: ${device}
dtype: auto # bfloat16, or float32 on a CPU that would have to emulate it
cache: ${cache}
entailer: # decides who dies and what is destroyed; null asks the language model
  _target_: adapters.Entailer
  model: MoritzLaurer/deberta-v3-large-zeroshot-v2.0
  revision: null
  dtype: float32
  device: cpu
  cache: ${cache}
  cache_gib: ${cache_gib}
