_target_: generators.Pan
frames: 41
fps: 8
zoom: 1.07
