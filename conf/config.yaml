defaults:
  - memory: none
  - generator: keyframe_first
  - keyframe: cutout
  - video: pan
  - prompt_encoder: minilm
  - text_frame_encoder: siglip2_224
  - frame_encoder: dinov2_small
  - judge: exact
  - locator: detr
  - reader: local_llm
  - scoring
  - _self_
  - stack: laptop
  - sweep: null

budget: 3 # references per shot
capacity: null # stills that the memory may keep
seed: 2026
stories: bundled # a bundled name, a file, a folder, or a list of these
cohort: null # `paper`, or a range of story numbers such as 1-10
first: null # only this many of the stories, in a fixed shuffled order
shots: null # stop each story after this many
cuts: story # shots with `cut: false` continue from the last frame; `all` makes every shot a cut
language: null # of a Track A film's gold: zh or en; by default the one that it has
prompt_mode: name_anchored # for films; or description_provided, description_only
pictures: null # a folder of pictures by entity name, or false to keep a story's own from the memory
strip_looks: null # delete looks from prompts: returns, changes or all

out: runs/default
like: null # take the settings of this study, or of one condition in it
name: null # the condition's name, instead of <memory>_b<budget>
overwrite: false # set aside saved runs whose identity differs
adopt: false # go on with saved shots although the code was edited, or their manifest is lost
reuse: true # copy a shot from an equal one in the study, instead of rendering it again
overlap: true # render one run's shot while another run's is saved and observed
film: true # join each run's clips into film.mp4; `memreel film` does so later
concurrency: 1 # runs that a server may have under way at once
max_renders: null # the most requests to render that this command may send
retries: 2 # further attempts at a failed shot
runs_per_job: 1 # with a launcher: how many runs share one job, and so one load of the weights

random_weights: false # true or generator: rehearse with models at full size, without downloads
device: cpu
offload: none # of the diffusion pipelines: none, model or sequential
compile: auto # FLUX and Wan with torch.compile: true, false, or auto for on CUDA alone
vae_tiling: false # decode video in tiles, to save GPU memory
index_device: cpu # cuda keeps the history in faiss-gpu
cache: ${oc.env:MEMREEL_CACHE,'~/.cache/memreel'} # embeddings; null turns it off
cache_gib: 4
