from pathlib import Path


class Turning:
    def generate(self, prompt, references, seed, first_frame, camera, folder):
        red = 128 + round(30 * sum(reference.pose[0][0] for reference in references))
        frames = [Path(folder) / f"{step}.ppm" for step in range(len(camera.poses))]
        for path, pose in zip(frames, camera.poses):
            colour = [red, 128 + round(100 * pose[0][0]), 128 + round(100 * pose[0][2])]
            path.write_bytes(b"P6 64 4 255\n" + bytes(colour) * 256)
        return {"frames": frames, "fps": camera.fps}
