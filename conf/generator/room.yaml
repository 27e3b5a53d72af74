_target_: generators.Room
width: 320
frozen: false # the camera stays where it is
