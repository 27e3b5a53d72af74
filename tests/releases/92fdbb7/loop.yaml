first_frame: wall.png
prompt: A room.
path: yaw_loop_180
seconds: 8
fps: 2
shot_seconds: 2
