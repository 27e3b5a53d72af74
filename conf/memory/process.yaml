_target_: adapters.ProcessMemory
python: ??? # the other environment's interpreter
target: ??? # FILE.py:Class
settings: {}
timeout: 1800 # seconds for one call
