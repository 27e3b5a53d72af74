_target_: memories.Cards
reader: ${reader}
