"""Optimisations for Wan's VAE decoder, which is half of a shot's compute."""

from typing import Any


def cast_decoder(decoder: Any, dtype: Any) -> None:
    """Cast only the decoder. Half precision barely affects decoding, but ruins encoding."""
    decoder.to(dtype)
    decoder.register_forward_pre_hook(lambda _, inputs: (inputs[0].to(dtype),))
    decoder.register_forward_hook(lambda _, __, pixels: pixels.float())


def optimise_convolutions(decoder: Any) -> None:
    """Fold each upsampling into its convolution, and store weights channels-last for cuDNN."""
    import torch

    for module in [m for m in decoder.modules() if getattr(m, "mode", "").startswith("upsample")]:
        _, convolution = module.resample
        module.resample = upsampling_convolution(convolution)
    for module in decoder.modules():
        if isinstance(module, torch.nn.Conv3d):
            module.to(memory_format=torch.channels_last_3d)
        elif isinstance(module, torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            module.to(memory_format=torch.channels_last)


def upsampling_convolution(convolution: Any) -> Any:
    """Return one layer equal to 2x nearest upsampling followed by a padded 3x3 convolution.

    Taps that read the same source pixel are summed in advance, leaving 4 multiplications of 9.
    """
    import torch

    taps = torch.nn.functional.pad(convolution.weight.detach().flip(2, 3), (1, 1, 1, 1))
    taps = taps[..., 1:] + taps[..., :-1]
    taps = taps[..., 1:, :] + taps[..., :-1, :]
    channels = convolution.in_channels, convolution.out_channels
    folded = torch.nn.ConvTranspose2d(*channels, 4, stride=2, padding=1, device="meta")
    folded.weight = torch.nn.Parameter(taps.transpose(0, 1).contiguous(), requires_grad=False)
    folded.bias = convolution.bias
    return folded


def compilable_modules(decoder: Any) -> list[Any]:
    """Return the parts to compile. PyTorch 2.11 cannot trace the decoder as a whole."""
    return [decoder.mid_block, *decoder.up_blocks, decoder.norm_out, decoder.conv_out]
