_target_: adapters.locators.GroundingDinoLocator
model: IDEA-Research/grounding-dino-base
revision: null
threshold: 0.35
device: ${device}
