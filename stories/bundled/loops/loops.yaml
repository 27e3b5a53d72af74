# WorldAtlas's six closed paths, from the first views of three simulated rooms.
first_frame: .
prompt: A room with pictures on its walls.
path: all
seconds: 16
fps: 2
shot_seconds: 2
