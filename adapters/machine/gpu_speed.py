"""Estimate GPU time from FLOPs and memory traffic."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from testbed.components import Work

# Efficiency of FLUX and Wan on an H100, relative to one large matmul and one large copy.
_FLOPS_EFFICIENCY, _BANDWIDTH_EFFICIENCY = 0.85, 0.7
#: The share of the memory traffic that is left once kernels are fused.
_FUSED_TRAFFIC = 0.25


@dataclass(frozen=True)
class GpuSpeed:
    name: str
    #: Per second: bfloat16 matmul FLOPs, bytes of a device copy, and of a host-to-device copy.
    flops: float
    bandwidth: float
    bus: float

    def seconds(self, work: Work, is_compiled: bool = False) -> float:
        # TF32 runs at half the rate of bfloat16.
        arithmetic = (work.flops + work.float32_flops) / (_FLOPS_EFFICIENCY * self.flops)
        traffic = work.traffic * (_FUSED_TRAFFIC if is_compiled else 1)
        return arithmetic + traffic / (_BANDWIDTH_EFFICIENCY * self.bandwidth)


#: For a machine without a GPU. The H100's rates were measured, and the others are assumed.
H100 = GpuSpeed("an H100", 790e12, 3.0e12, 10e9)
RTX_4090 = GpuSpeed("an RTX 4090", 165e12, 0.92e12, 10e9)


@cache
def measure_speed(device: str) -> GpuSpeed:
    """Time a matrix product and two copies, which takes about a second."""
    import torch

    def per_second(call: Callable[[], object]) -> float:
        call()
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(5):
            call()
        end.record()
        end.synchronize()
        return 5000 / float(start.elapsed_time(end))

    with torch.cuda.device(device):
        matrix = torch.randn(8192, 8192, device=device, dtype=torch.bfloat16)
        on_host = matrix.cpu()
        return GpuSpeed(
            f"this {torch.cuda.get_device_name()}",
            2 * len(matrix) ** 3 * per_second(lambda: matrix @ matrix),
            2 * matrix.nbytes * per_second(matrix.clone),
            matrix.nbytes * per_second(lambda: on_host.to(device)),
        )
