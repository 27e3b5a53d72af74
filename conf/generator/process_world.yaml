defaults: [process, _self_]

_target_: adapters.ProcessWorldModel
