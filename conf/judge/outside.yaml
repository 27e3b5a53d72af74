# Chosen by judge=FILE.py:Class.
_target_: ???
