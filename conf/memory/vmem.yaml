_target_: adapters.VmemMemory
target: ??? # FILE.py:Class, with compose, and observe_segment or observe
settings: {}
