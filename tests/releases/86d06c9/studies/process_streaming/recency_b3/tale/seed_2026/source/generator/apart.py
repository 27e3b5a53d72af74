from pathlib import Path


class Streaming:
    def start(self, seed):
        self.level = seed

    def generate(self, prompt, references, seed, folder):
        self.level += len(prompt) + 40 * len(references)
        frames = [Path(folder) / f"{step}.ppm" for step in range(2)]
        for step, path in enumerate(frames):
            path.write_bytes(b"P6 16 16 255\n" + bytes([self.level % 200 + 9 * step]) * 768)
        return {"frames": frames, "fps": 2}
