# One GPU per job. A job that is pre-empted or runs out of time is queued again, and resumes.
defaults: [submitit_slurm]

gpus_per_node: 1
cpus_per_task: 8
mem_gb: 96
timeout_min: 480
max_num_timeout: 20
array_parallelism: 64
