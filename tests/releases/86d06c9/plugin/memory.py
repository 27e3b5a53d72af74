from steps import BACK, earlier

from testbed import Reference


class StepBack:
    """Its choice depends on how often it was asked, so a resume must restore its state."""

    def __init__(self, seconds=0.25):
        self.seconds, self.asked = seconds, 0

    def select(self, shot, budget):
        self.asked += 1
        return [Reference(earlier(self.asked - 1, BACK), self.seconds)] if shot.index else []

    def observe(self, shot, clip):
        pass

    def state(self):
        return self.asked

    def restore(self, state):
        self.asked = state
