"""The ids of built-in parts, which are the `_target_` values in `conf/`.

Stored runs and labels hold them, so an id never changes. When a part's file moves, this table says
where it went. Any other id is a path that can be imported.
"""

_MODULES = {
    "adapters.backbones": "adapters.scorers.backbones",
    "adapters.detr": "adapters.models.detr",
    "adapters.encoders": "adapters.models.encoders",
    "adapters.locators": "adapters.models.locators",
    "adapters.perceptual": "adapters.scorers.perceptual",
    "adapters.plain_gelu": "adapters.scorers.plain_gelu",
    "adapters.recognisers": "adapters.scorers.recognisers",
    "adapters.research_packages": "adapters.scorers.research_packages",
    "adapters.torchvision_models": "adapters.scorers.torchvision_models",
}
_CLASSES = {"generators.WordsAlone": "generators.TextOnlyI2V"}


def import_path(part_id: str) -> str:
    prefix, dot, name = _CLASSES.get(part_id, part_id).rpartition(".")
    return _MODULES.get(prefix, prefix) + dot + name
