# One GPU per task, on the cluster that this machine belongs to. Without one it fails.
defaults: [ray]

ray:
  init:
    address: auto
    # The plugin would otherwise set it, which Ray refuses when it joins a cluster.
    object_store_memory: null
  remote:
    num_gpus: 1
    max_retries: 20
    # Ray would otherwise start a new worker, and load the weights again, for every GPU task.
    max_calls: 0
