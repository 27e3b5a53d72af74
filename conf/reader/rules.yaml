_target_: memories.ledger.rule_reader.RuleReader
