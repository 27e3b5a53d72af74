"""The form in which a story is written, and the compiler that makes gold and prompts of it."""
