_target_: generators.Film
source: null # the film, or a folder of films named by story id; gold from `memreel annotate` knows its own
max_side: 832
