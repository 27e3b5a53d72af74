"""Trying a generator's servers, and keeping what was found with the study."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter

from memreel.engine.config.assembly import Assembly
from testbed.disk.files import FORMAT, json_digest, write_json
from testbed.identity import SAMPLE, Identity
from testbed.parts import Probe

_PROBES = ".probes"


def probe_servers(assembly: Assembly, study: Path, budget: int) -> dict[str, Probe]:
    """Probe each served part, by its name. What the study found before spares most renders."""
    found = {}
    for (name, part), (_, node) in zip(assembly.named_parts.items(), assembly.parts, strict=True):
        path = study / _PROBES / f"{json_digest([node, assembly.models.get(name)])[:16]}.json"
        earlier = None
        with suppress(OSError, ValueError):
            earlier = TypeAdapter(Probe).validate_json(path.read_bytes())
        if probe := part.probe(budget, earlier):
            found[name] = probe
            if probe != earlier:
                write_json(path, {"format": FORMAT, **asdict(probe)})
    return found


def samples_of(probes: Mapping[str, Probe]) -> Identity:
    return Identity({name + SAMPLE: probe.sample for name, probe in probes.items() if probe.sample})
