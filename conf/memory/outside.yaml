# Chosen by memory=FILE.py:Class.
_target_: ???
