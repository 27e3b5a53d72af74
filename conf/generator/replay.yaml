_target_: generators.Replay
source: ??? # a finished condition's folder
