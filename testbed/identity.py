"""A run's identity: everything that changes its results. Only this decides what is the same."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from zlib import crc32

from memreel.common.secrets import MASK, is_masked, matches_masked, redact_settings
from testbed.hashes import ContentHash
from testbed.migration import UNKNOWN, is_format_1_hash
from testbed.samples import TOLERANCE, distance

ABSENT = "(not set)"
#: Suffixes of the keys for the hash of a plug-in's code, and of the files that a setting names.
SOURCE, CONTENT = ".source", ".content"
#: Joins a component's name to the path of a helper that only some of its calls load.
LATE_IMPORT = ".source:"
#: Suffixes of the keys for a server's weights: their path, and what they render.
CHECKPOINT, SAMPLE = ".served_checkpoint", ".served_sample"
#: Starts the hash of code that is all Memreel's own.
BUILT_IN = "memreel-"


class IdentityDiff(NamedTuple):
    key: str
    before: Any
    after: Any

    @property
    def is_of_code(self) -> bool:
        return self.key.endswith((SOURCE, CONTENT)) or LATE_IMPORT in self.key

    @property
    def is_of_weights(self) -> bool:
        return self.key.endswith((CHECKPOINT, SAMPLE))

    @property
    def is_of_a_secret(self) -> bool:
        return is_masked(self.before) and is_masked(self.after)

    def __str__(self) -> str:
        change = f"{self.key} was {self.before} and is now {self.after}"
        component, _, helper = self.key.partition(LATE_IMPORT)
        if helper:
            return f"the code of its {component} was edited ({helper})"
        component = self.key.rpartition(".")[0]
        if self.key.endswith(CONTENT):
            return f"the file that {component} names has changed"
        if self.key.endswith(SAMPLE):
            return f"the server of {component} renders differently, as other weights would"
        return f"the code of its {component} was edited ({change})" if self.is_of_code else change


@dataclass(frozen=True)
class Identity:
    #: By dotted key, such as `generator.video.steps`.
    values: Mapping[str, Any]
    #: Settings at their default. An identity from before such a setting existed still matches.
    at_default: frozenset[str] = field(default_factory=frozenset)
    #: The hashes that older runs in its study have for the same files.
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __or__(self, other: "Identity") -> "Identity":
        return Identity(
            {**self.values, **other.values},
            self.at_default | other.at_default,
            {**self.aliases, **other.aliases},
        )

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Identity":
        return cls(redact_settings(settings))

    def differences(self, before: "Identity", *prefixes: str) -> list[IdentityDiff]:
        """List what differs under these prefixes, or anywhere, with classes before settings."""
        unknown = tuple(
            k for side in (self, before) for k, v in side.values.items() if v == UNKNOWN
        )
        keys = (
            key
            for key in {*self.values, *before.values}
            if key.startswith(prefixes or "") and not key.startswith(unknown)
        )
        return [
            IdentityDiff(key, before._display(key), self._display(key))
            for key in sorted(keys, key=lambda key: (not key.endswith("._target_"), key))
            if not (self._matches(before, key) or before._matches(self, key))
        ]

    def with_aliases(self, others: Iterable["Identity"]) -> "Identity":
        """Note the others' hashes of the same files, so that stored runs pair without the files."""
        aliases = {key: [*hashes] for key, hashes in self.aliases.items()}
        hashed = {key: v for key, v in self.values.items() if isinstance(v, ContentHash)}
        for other in others:
            for key in hashed.keys() & other.values.keys():
                is_new = other.values[key] not in (hashed[key], *aliases.get(key, ()))
                if is_new and is_format_1_hash(key, hashed[key], other.values):
                    aliases.setdefault(key, []).append(other.values[key])
        return Identity(self.values, self.at_default, aliases)

    def essentials(self) -> dict[str, Any]:
        """Return the values that labels and cache keys are made from."""
        return {
            key: value
            for key, value in self.values.items()
            if key not in self.at_default and value != MASK and LATE_IMPORT not in key
        }

    def late_imports(self) -> dict[str, Any]:
        return {key: value for key, value in self.values.items() if LATE_IMPORT in key}

    def _display(self, key: str) -> Any:
        value = self.values.get(key, ABSENT)
        return f"{crc32(str(value).encode()):08x}" if key.endswith(SAMPLE) else value

    def _matches(self, other: "Identity", key: str) -> bool:
        if key not in self.values:
            return False
        value = self.values[key]
        if key not in other.values:
            # Not every run has these, so they are compared only where both sides do.
            is_optional = key.endswith((CHECKPOINT, SAMPLE)) or LATE_IMPORT in key
            return is_optional or key in self.at_default or value == MASK
        if other.values[key] in (value, *self.aliases.get(key, ())):
            return True
        if key.endswith(SAMPLE):
            return distance(str(value), str(other.values[key])) <= TOLERANCE
        if isinstance(value, ContentHash):
            return is_format_1_hash(key, value, other.values)
        return matches_masked(value, other.values[key])


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
