"""Keyframe and video models behind OpenAI's image and video routes."""
