"""What the baselines that use PyTorch share: the choice of device, and weights as plain arrays."""

import os
from collections.abc import Mapping
from typing import Any, TypeVar

import torch
from numpy.typing import NDArray

from caloarena.scorer.errors import InputError

Network = TypeVar("Network", bound=torch.nn.Module)

# On a CPU, PyTorch keeps a kernel for each of the last 1,024 bfloat16 shapes. Events differ in size, so that is 4 GB.
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")


def choose_device(name: str = "auto") -> torch.device:
    """Return the named device. "auto" is a CUDA GPU where there is one."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.ones(1, device=device).cpu()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise InputError(f"PyTorch cannot use the device {name!r} here. Try --device cpu.") from error
    return device


def autocast(device: torch.device) -> torch.autocast:
    """Compute in bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def weights_of(network: torch.nn.Module, *, half: bool = False) -> dict[str, NDArray[Any]]:
    """Copy a network's parameters and buffers into arrays, for `Baseline.weights`."""
    return {
        name: (tensor.half() if half and tensor.is_floating_point() else tensor).detach().cpu().numpy().copy()
        for name, tensor in network.state_dict().items()
    }


def restore(network: Network, weights: Mapping[str, NDArray[Any]]) -> Network:
    """Fill a network from `weights_of`, and put it in evaluation mode. Other arrays are ignored."""
    if not weights:
        raise InputError("This baseline has no model yet. Fit it first, or load a model.")
    try:
        network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
    except (KeyError, RuntimeError) as error:
        raise InputError("The model's weights do not fit its settings. Train it again with these settings.") from error
    return network.eval()
