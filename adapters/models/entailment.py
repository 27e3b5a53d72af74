"""A natural language inference (NLI) model: does one sentence entail another?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from adapters.hub.checkpoints import Checkpoint
from adapters.machine.devices import torch_dtype
from adapters.models.encoders import CachedModel, load_tokenizer
from testbed import MemreelError
from testbed.components import Footprint

DEFAULT = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"
_MAX_TOKENS = 256


@cache
def _load_classifier(checkpoint: Checkpoint, revision: str, device: str, dtype: str) -> Any:
    from transformers import AutoModelForSequenceClassification as Classifier

    return checkpoint.load_weights(Classifier, dtype=torch_dtype(dtype)).to(device).eval()


class Entailer(CachedModel):
    overlaps = True
    _preprocessors = (load_tokenizer,)

    def __init__(self, model: str = DEFAULT, **settings: Any) -> None:
        super().__init__(model, **settings)

    def probabilities(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Return the probability that each claim follows from its text, from one batch."""

        def tokenize() -> Any:
            texts, claims = map(list, zip(*pairs, strict=True))
            options: dict[str, Any] = {
                "truncation": True,
                "max_length": _MAX_TOKENS,
                "padding": True,
            }
            return load_tokenizer(self._checkpoint)(texts, claims, **options, return_tensors="pt")

        def forward(tokens: Any) -> Any:
            return self._network()(**tokens.to(self._device)).logits

        if not pairs:
            return []
        probabilities = self._cached(list(pairs), tokenize, forward)
        return [float(p) for p in probabilities[:, self._entailment_index()]]

    def load(self) -> None:
        """Load nothing yet, since every answer may be cached."""

    def unload(self) -> None:
        _load_classifier.cache_clear()

    def footprints(self, budget: int) -> Iterator[Footprint]:
        yield from (replace(cost, before_shots=True) for cost in super().footprints(budget))

    def check(self) -> None:
        self._entailment_index()

    def _entailment_index(self) -> int:
        for number, label in self._checkpoint.config("config.json").get("id2label", {}).items():
            if label.lower().startswith("entail"):
                return int(number)
        raise MemreelError(f"{self._checkpoint.name} is no entailment model. Give one for NLI.")

    def _postprocess(self, outputs: Any) -> Any:
        return outputs.softmax(dim=-1)

    def _network(self) -> Any:
        revision = self.fingerprint()["revision"]
        return _load_classifier(self._checkpoint, revision, self._device, self._dtype)
