# @package _global_
# The ledger whole, and without each of its ideas.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      memory: ledger
      memory.without: "null,crops,departures,hearsay,current_looks,flashbacks,deference,checks,places,carrying,sharing,lingering,faces,views"
      seed: 1
      stories: "[last_ferry,moon_orchard,one_ring_circus,rival_ovens,shaft_nine]"
