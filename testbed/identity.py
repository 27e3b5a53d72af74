"""A run's identity: everything that changes its results. Only this decides what is the same."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self
from zlib import crc32

from memreel.common.secrets import HIDDEN, redact
from testbed.samples import TOLERANCE, distance

ABSENT = "(not set)"
#: End the keys for a digest of a plug-in's code, and of the file that a setting names.
SOURCE, CONTENT = ".source", ".content"
#: End the keys for what is known of a server's weights: their path, and what they render. Not
#: every run has them, so they are compared only where both sides do.
CHECKPOINT, SAMPLE = ".served_checkpoint", ".served_sample"
#: Stands under the name of a part that no longer exists. Whatever has taken its place matches.
RETIRED = "(retired)"
#: Starts the digest of code that is all Memreel's own.
BUILT_IN = "memreel-"


class Digest(str):
    """A digest, with another one by which stored runs may know the same files."""

    alias: str

    def __new__(cls, value: str, alias: str = "") -> Self:
        digest = super().__new__(cls, value)
        digest.alias = alias or value
        return digest


class IdentityDiff(NamedTuple):
    key: str
    before: Any
    after: Any

    @property
    def is_of_code(self) -> bool:
        return self.key.endswith((SOURCE, CONTENT))

    @property
    def is_of_weights(self) -> bool:
        return self.key.endswith((CHECKPOINT, SAMPLE))

    def __str__(self) -> str:
        cause = f"{self.key} was {self.before} and is now {self.after}"
        part = self.key.rpartition(".")[0]
        if self.key.endswith(CONTENT):
            return f"the file that {part} names has changed"
        if self.key.endswith(SAMPLE):
            return f"the server of {part} renders otherwise, as other weights would"
        return f"the code of its {part} was edited ({cause})" if self.is_of_code else cause


@dataclass(frozen=True)
class Identity:
    values: Mapping[str, Any]
    #: Settings at their default. An identity from before such a setting existed still matches.
    at_default: frozenset[str] = field(default_factory=frozenset)
    #: Other values that stand for the same thing. See `adapters/upgrades.py`.
    aliases: Mapping[str, Any] = field(default_factory=dict)

    def __or__(self, other: "Identity") -> "Identity":
        return Identity(
            {**self.values, **other.values},
            self.at_default | other.at_default,
            {**self.aliases, **other.aliases},
        )

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Identity":
        values = redact(values)
        digests = {key: value for key, value in values.items() if isinstance(value, Digest)}
        aliases = {key: d.alias for key, d in digests.items() if d.alias != d}
        return cls({**values, **{key: str(d) for key, d in digests.items()}}, aliases=aliases)

    def differences(self, before: "Identity", *prefixes: str) -> list[IdentityDiff]:
        """List what differs under these prefixes, or anywhere, with classes before settings."""
        retired = tuple(k for own in (self, before) for k, v in own.values.items() if v == RETIRED)
        keys = (
            k
            for k in {*self.values, *before.values}
            if k.startswith(prefixes or "") and not k.startswith(retired)
        )
        return [
            IdentityDiff(key, before._shown(key), self._shown(key))
            for key in sorted(keys, key=lambda key: (not key.endswith("._target_"), key))
            if not (self._covers(before, key) or before._covers(self, key))
        ]

    def essentials(self) -> dict[str, Any]:
        """Return the values that labels are made from. A new setting's default is not one."""
        return {k: v for k, v in self.values.items() if k not in self.at_default and v != HIDDEN}

    def _shown(self, key: str) -> Any:
        value = self.values.get(key, ABSENT)
        return f"{crc32(str(value).encode()):08x}" if key.endswith(SAMPLE) else value

    def _covers(self, other: "Identity", key: str) -> bool:
        if self.values.get(key) == HIDDEN:
            return True
        if key not in other.values:
            return key in self.at_default or key.endswith((CHECKPOINT, SAMPLE))
        if key.endswith(SAMPLE) and key in self.values:
            return distance(str(self.values[key]), str(other.values[key])) <= TOLERANCE
        return other.values[key] in [own[key] for own in (self.values, self.aliases) if key in own]


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
