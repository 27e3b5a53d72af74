"""Stills that fit the prompt and differ from one another, from a store that sheds its repeats."""

import numpy as np

from memories import History, HistoryMemory


class Mmr(HistoryMemory):
    def __init__(self, prompt_encoder, frame_encoder, lam=0.7):
        encoders = {"prompt_encoder": prompt_encoder, "frame_encoder": frame_encoder}
        super().__init__(History(**encoders, evict=self.most_alike))
        self.lam = lam

    def most_alike(self, history, count):
        vectors = history.vectors(history.stills)
        nearest_older = np.tril(vectors @ vectors.T, -1).max(axis=1)
        return [history.stills[i] for i in np.argsort(-nearest_older, kind="stable")[:count]]

    def select(self, shot, budget):
        fit = {s.stills[0]: cos for s, cos in self.history.similar_segments(shot.prompt, 20)}
        vector, chosen = dict(zip(fit, self.history.vectors([*fit]), strict=True)), []
        while rest := [still for still in fit if still not in chosen and len(chosen) < budget]:
            repeat = {s: max((vector[s] @ vector[c] for c in chosen), default=0) for s in rest}
            chosen.append(max(rest, key=lambda s: self.lam * fit[s] - (1 - self.lam) * repeat[s]))
        return chosen
