"""Takes the arguments of the released systems' scripts. A shot's grey gives its number."""

import argparse
import json
import os
from pathlib import Path

import av
import numpy as np
from omegaconf import OmegaConf

parser = argparse.ArgumentParser()
parser.add_argument("--config_path")
config = OmegaConf.load(parser.parse_args().config_path)
(line,) = Path(config.data_path).read_text().splitlines()
prompts = json.loads(line)["prompts"]
switches = [int(index) for index in config.switch_frame_indices.split(",") if index.strip()]
assert len(switches) == len(prompts) - 1 and Path(config.generator_ckpt).is_file()
if "iamflow" in __file__.rpartition("/")[2]:
    assert os.environ["WAN_MODEL_PATH"] == "pretrained/Wan2.1-T2V-1.3B"
with Path("played").open("a") as log:
    print(prompts[0], file=log)
if Path("crash").exists() and Path("crash").read_text() in prompts[0]:
    raise RuntimeError("CUDA out of memory")

Path(config.output_folder).mkdir(parents=True, exist_ok=True)
with av.open(f"{config.output_folder}/rank0-0-0_lora.mp4", "w") as video:
    stream = video.add_stream("libx264", 16, width=32, height=32)
    for latent in range(config.num_output_frames):
        grey = 40 * sum(latent - latent % 3 >= switch for switch in switches) + 30
        for _ in range(4 if latent else 1):
            video.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), grey, np.uint8)))
            )
    video.mux(stream.encode())
