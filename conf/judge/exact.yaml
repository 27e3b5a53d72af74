_target_: generators.ExactJudge
