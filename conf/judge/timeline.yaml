_target_: analysis.judges.timeline.TimelineJudge
