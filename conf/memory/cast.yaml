_target_: memories.Cast
