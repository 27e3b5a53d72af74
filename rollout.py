"""`python rollout.py memory=seg_dino`: the same as `memreel rollout memory=seg_dino`."""

import sys

from memreel.cli import main

if __name__ == "__main__":
    sys.exit(main(["rollout", *sys.argv[1:]]))
