"""Skeletons, the authoring format for stories, and their compiler to gold and prompts."""
