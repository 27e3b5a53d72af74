"""ViStoryBench's stories: a `story.json` in each folder, with its cast's pictures beside it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from memreel.common.errors import MemreelError, short_list
from memreel.common.user_files import validated
from stories.names import name_key, normalized
from stories.readers.given_pictures import pictures_by_name, pictures_of
from stories.readers.other_benchmarks import compile_story
from stories.story import Story

FILE = "story.json"


class _Character(BaseModel):
    name_en: str
    name_ch: str = ""
    prompt_en: str
    prompt_ch: str = ""


class _Shot(BaseModel):
    """Each field is given by language."""

    perspective: dict[str, str] = Field({}, alias="Shot Perspective Design")
    plot: dict[str, str] = Field(alias="Plot Correspondence")
    still: dict[str, str] = Field({}, alias="Static Shot Description")
    setting: dict[str, str] = Field({}, alias="Setting Description")
    cast: dict[str, list[str]] = Field(alias="Characters Appearing")


class _File(BaseModel):
    characters: dict[str, _Character] = Field(alias="Characters")
    shots: list[_Shot] = Field(alias="Shots")


def story_files(folder: Path) -> list[Path]:
    """Find the story files, from one story's folder up to the root of the download."""
    return sorted(
        path
        for depth in range(3)
        for path in folder.glob(f"{'[!.]*/' * depth}{FILE}")
        if (path.parent / "image").is_dir()
    )


def read_story(path: Path, document: Any, language: str | None, prompt_mode: str) -> Story:
    """Read a story. `description_provided` gives the merged prompt, which describes the cast."""
    if prompt_mode == "description_only":
        raise MemreelError(f"{path} takes prompt_mode=name_anchored or description_provided.")
    source, code = validated(_File, document, path), "ch" if language == "zh" else "en"
    entities = {}
    for key, character in source.characters.items():
        name, look = (getattr(character, f"{field}_{code}") for field in ("name", "prompt"))
        entities[key] = {"name": name or key, "kind": "character", "appearance": look or key}
    if len({name_key(entity["name"]) for entity in entities.values()}) < len(entities):
        raise MemreelError(f"{path}: two characters have the same name_{code}. Rename one.")
    keys = {normalized(key): key for key in entities}
    actions, casts = [], []
    for shot in source.shots:
        # Like the benchmark's loader, skip extras that have no entry in `Characters`.
        listed = dict.fromkeys(map(normalized, shot.cast.get("en", ())))
        present = [keys[key] for key in listed if key in keys]
        casts.append(tuple(entities[key]["name"] for key in present))
        parts = [field.get(code) for field in (shot.perspective, shot.plot, shot.still)]
        if prompt_mode == "description_provided":
            parts += ["{name} is {appearance}".format_map(entities[key]) for key in present]
        parts.append(shot.setting.get(code))
        actions.append({"action": ";".join(filter(None, parts)), "present": present})
    story = compile_story(path, "ViStoryBench", path.absolute().parent.name, "", entities, actions)
    files = pictures_by_name(path.parent / "image")
    if unused := sorted(files.keys() - keys.keys()):
        raise MemreelError(
            f"{path} has no character {short_list(unused)}. Rename {files[unused[0]][0]}'s folder "
            "to a key of `Characters`, or move it out of image/."
        )
    pictures = (
        picture
        for key, entity in (story.gold.entities if story.gold else {}).items()
        for picture in pictures_of(entity, files.get(normalized(key), ()))
    )
    prompts = (replace(p, cast=cast) for p, cast in zip(story.prompts, casts, strict=True))
    return replace(story, prompts=tuple(prompts), pictures=tuple(pictures))
