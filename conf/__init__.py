"""Hydra config groups. A package only so that they ship in the wheel."""
