defaults: [wan_base, _self_]

# A third party's conversion of quanhaol/Wan2.2-TI2V-5B-Turbo.
turbo: yetter-ai/Wan2.2-TI2V-5B-Turbo-Diffusers
turbo_revision: null
turbo_subfolder: transformer
steps: 4
guidance: 1.0
shift: ${oc.select:turbo_shift,null} # a stack may choose it
