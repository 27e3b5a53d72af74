_target_: analysis.judges.answers.AnswersJudge
path: ???
