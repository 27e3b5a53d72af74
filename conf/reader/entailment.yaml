_target_: memories.ledger.entailment_reader.EntailmentReader
entailer:
  _target_: adapters.Entailer
  model: MoritzLaurer/deberta-v3-large-zeroshot-v2.0
  revision: null
  dtype: float32
  device: cpu # on every stack, so that the generator keeps the GPU
  cache: ${cache}
  cache_gib: ${cache_gib}
