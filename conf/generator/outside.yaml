# Chosen by generator=FILE.py:Class.
_target_: ???
