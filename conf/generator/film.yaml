_target_: generators.Film
source: ??? # the film, or a folder of films named by story id
max_side: 832
