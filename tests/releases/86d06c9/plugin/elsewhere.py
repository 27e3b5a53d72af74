class First:
    def select(self, shot, budget):
        return [{"shot": 0, "seconds": 0}] if shot.index else []

    def observe(self, shot, clip):
        pass

    def compose(self, chunk_id):
        return []

    def observe_segment(self, chunk_id):
        pass
