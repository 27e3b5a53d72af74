"""Released systems that take a whole story at once, run from the user's own checkout."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from adapters.foreign.long_videos import LATENT_BLOCK
from adapters.machine.devices import gpus
from adapters.process.channel import interpreter, outside_environment
from memreel.common.errors import MemreelError
from memreel.common.user_files import read_text
from testbed.disk.files import hash_json, write_text
from testbed.hashes import files_below, hash_source, short_file_hash
from testbed.identity import flatten

LOG = "log.txt"
#: The length of these models' positional embedding tables, in latent frames.
_MAX_POSITIONS = 1024
#: An estimate: a latent frame decodes to four float32 frames of 832x480, and these systems hold
#: three copies of the whole video during the final decode, on top of weights and caches.
_GIB_PER_LATENT_FRAME, _GIB_OVERHEAD = 3 * 4 * 832 * 480 * 3 * 4 / 2**30, 20


@dataclass(frozen=True)
class Preset:
    script: str
    config: str
    #: Launch the script with `python -m`.
    is_module: bool = False
    #: The git branch that has the script, if not the default branch.
    branch: str = ""
    #: Variables that the system's own launcher sets. The user's environment takes precedence.
    environment: Mapping[str, str] = field(default_factory=dict)


PRESETS = {
    "memflow": Preset("interactive_inference.py", "configs/interactive_inference.yaml"),
    "longlive": Preset(
        "interactive_inference.py", "configs/longlive_interactive_inference.yaml", branch="v1.0"
    ),
    "iamflow": Preset(
        "iamflow/run_iamflow.py",
        "configs/iamflow.yaml",
        is_module=True,
        environment={
            "WAN_MODEL_PATH": "pretrained/Wan2.1-T2V-1.3B",
            **dict.fromkeys(("MASTER_ADDR", "VLLM_HOST_IP", "VLLM_LOOPBACK_IP"), "127.0.0.1"),
        },
    ),
}


def get_preset(name: str) -> Preset:
    if name.lower().replace("-", "_") == "longlive_rag":
        raise MemreelError(
            "LongLive-RAG has published no script that takes several prompts. Run it your own "
            "way, and bring its video in with `memreel import --latent-frames`."
        )
    if name not in PRESETS:
        raise MemreelError(f"There is no system {name}. Use {', '.join(PRESETS)}.")
    return PRESETS[name]


@dataclass(frozen=True)
class System:
    preset: Preset
    checkout: Path
    python: str
    #: Per shot.
    latent_frames: int
    #: KEY=VALUE overrides of the system's own config.
    settings: Sequence[str] = ()
    #: Skip the length check: the checkout supports stories of any length.
    any_length: bool = False

    def check(self, shots: int) -> None:
        interpreter(self.python)
        for name in (self.preset.script, self.preset.config):
            if not (self.checkout / name).is_file():
                branch = f", on its branch {self.preset.branch}" if self.preset.branch else ""
                raise MemreelError(
                    f"{self.checkout} has no {name}. Give the system's checkout{branch}."
                )
        if self.latent_frames < 1 or self.latent_frames % LATENT_BLOCK:
            raise MemreelError(f"--latent-frames must be a multiple of {LATENT_BLOCK}, such as 21.")
        if not self.any_length:
            self._check_length(shots)

    def _check_length(self, shots: int) -> None:
        limits = {f"its {_MAX_POSITIONS:,} positions": _MAX_POSITIONS}
        if devices := gpus():
            gib, needed = (
                max(gib for _, gib in devices),
                shots * self.latent_frames * _GIB_PER_LATENT_FRAME,
            )
            description = (
                f"this GPU's {gib:.0f} GiB, since decoding at the very end takes about {needed:.0f}"
            )
            limits[description] = int((gib - _GIB_OVERHEAD) / _GIB_PER_LATENT_FRAME)
        limit, max_frames = min(limits.items(), key=lambda item: item[1])
        if shots * self.latent_frames > max_frames:
            raise MemreelError(
                f"{shots} shots of {self.latent_frames} latent frames exceed {limit}. Use --shots "
                f"{max(1, max_frames // self.latent_frames)}, or --any-length if yours can do more."
            )

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Its settings, the hashes of the files that they name, and the hash of its code."""
        story_keys = self._story_overrides(Path(), 1, 0)
        values: dict[str, Any] = {}
        for key, value in flatten(self._merge_config({})).items():
            is_file = isinstance(value, str) and (self.checkout / value).is_file()
            if key not in story_keys and not key.endswith("device"):
                values[f"config.{key}"] = (
                    short_file_hash(self.checkout / value, 64) if is_file else value
                )
        files = files_below(self.checkout, "Move its data out of the checkout.")
        sources = (path for name, path in files.items() if name.endswith(".py"))
        code = hash_json([hash_source(path.read_bytes()) for path in sources])[:16]
        values |= {"code": code, "latent_frames": self.latent_frames}
        return {f"generator.{key}": value for key, value in values.items()}

    def run(self, prompts: Sequence[str], seed: int, folder: Path) -> Path:
        """Generate a story and return the video. The inputs and the log stay in `folder`."""
        from omegaconf import OmegaConf

        folder = folder.absolute()
        config = self._merge_config(self._story_overrides(folder, len(prompts), seed))
        write_text(folder / "prompts.jsonl", json.dumps({"prompts": list(prompts)}) + "\n")
        write_text(folder / "config.yaml", OmegaConf.to_yaml(config))
        module = self.preset.script.removesuffix(".py").replace("/", ".")
        entry = ["-m", module] if self.preset.is_module else [self.preset.script]
        command = [interpreter(self.python), "-u", *entry, "--config_path", f"{folder}/config.yaml"]
        with (folder / LOG).open("wb") as log:
            status = subprocess.run(
                command,
                cwd=self.checkout,
                env={**self.preset.environment, **outside_environment()},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            ).returncode
        videos = list(folder.glob("output/*.mp4"))
        if status or len(videos) != 1:
            last_line = (
                (folder / LOG).read_text(errors="replace").strip().rpartition("\n")[2][-200:]
            )
            outcome = f"ended with status {status}" if status else f"wrote {len(videos)} videos"
            raise MemreelError(
                f"{self.preset.script} {outcome}: {last_line!r}. See {folder / LOG}."
            )
        return videos[0]

    def _merge_config(self, overrides: Mapping[str, Any]) -> Any:
        from omegaconf import OmegaConf

        try:
            base = OmegaConf.create(read_text(self.checkout / self.preset.config))
            merged = OmegaConf.merge(base, OmegaConf.from_dotlist(list(self.settings)), overrides)
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise MemreelError(
                f"Cannot read {self.preset.config} with these settings: {cause}"
            ) from error
        return OmegaConf.to_container(merged)

    def _story_overrides(self, folder: Path, shots: int, seed: int) -> dict[str, Any]:
        switches = (str(self.latent_frames * shot) for shot in range(1, shots))
        return {
            "data_path": str(folder / "prompts.jsonl"),
            "output_folder": str(folder / "output"),
            "save_dir": str(folder / "frames"),
            "num_output_frames": self.latent_frames * shots,
            "switch_frame_indices": ", ".join(switches),
            "seed": seed,
            "num_samples": 1,
            "save_with_index": True,
        }
