"""Train an ensemble's networks side by side, one seed to a process, and run them on chunks that fit the cache."""

import tempfile
from abc import abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Self

import joblib
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from caloarena.baselines.energy.base import EnergyBaseline
from caloarena.baselines.networks import Network, choose_device, restore, weights_of
from caloarena.data.energy.showers import Showers
from caloarena.data.preparer import Progress
from caloarena.scorer.errors import InputError
from caloarena.scorer.jit import core_count

Figures = dict[str, float]


@dataclass(kw_only=True, eq=False)
class Ensemble(EnergyBaseline, Generic[Network]):
    """Member i is trained from the seed `seed + i`, and saved in half precision."""

    members: int = 5
    epochs: int = 60
    learning_rate: float = 3e-4
    processes: int = 0  # 0: one for each member, as far as there are cores

    def __post_init__(self) -> None:
        self.require_positive("members", "epochs", "learning_rate")

    @abstractmethod
    def network(self) -> Network:
        """Return an untrained member."""

    @abstractmethod
    def train_member(
        self, network: Network, data: Sequence[Showers], rng: np.random.Generator, epoch_done: Callable[[], None]
    ) -> Figures:
        """Train the network in place, and return what is worth reporting."""

    def train_members(self, *data: Showers) -> None:
        choose_device(self.device)  # fail here, not in a worker
        processes = min(self.members, max(self.processes, 0) or core_count())
        silent = replace(self, progress=Progress())
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as thread:
            epochs_done = np.memmap(Path(folder, "epochs"), np.int64, "w+", shape=self.members)
            jobs = (joblib.delayed(silent._train_one)(member, data, epochs_done) for member in range(self.members))
            training = thread.submit(joblib.Parallel(processes, max_nbytes=None), jobs)
            while wait([training], timeout=0.5).not_done:
                self.progress.update(f"Training {type(self).__name__}", epochs_done.sum(), self.members * self.epochs)
        for member, (weights, figures) in enumerate(training.result()):
            if not all(np.isfinite(array).all() for array in weights.values()):
                raise InputError("The training diverged. Lower the setting learning_rate.")
            self.weights |= {f"{member}/{name}": array for name, array in weights.items()}
            for name, value in figures.items():
                self.report.setdefault(name, []).append(round(value, 5))

    def _train_one(
        self, member: int, data: Sequence[Showers], epochs_done: NDArray[np.int64]
    ) -> tuple[dict[str, NDArray[Any]], Figures]:
        def epoch_done() -> None:
            epochs_done[member] += 1

        torch.manual_seed(self.seed + member)
        network = self.network().to(choose_device(self.device))
        figures = self.train_member(network, data, np.random.default_rng(self.seed + member), epoch_done)
        epochs_done[member] = self.epochs
        return weights_of(network, half=True), figures

    def networks(self) -> list[Network]:
        """Return the trained members, on the device."""
        device = choose_device(self.device)
        return [restore(self.network(), part(self.weights, str(member))).to(device) for member in range(self.members)]

    def member(self, member: int) -> Self:
        """Return one member as a model of its own."""
        weights = {f"0/{name}": array for name, array in part(self.weights, str(member)).items()}
        return replace(self, members=1, weights=self.weights | weights)


def part(weights: dict[str, NDArray[Any]], prefix: str) -> dict[str, NDArray[Any]]:
    """Return the arrays that are named "prefix/…", without the prefix."""
    return {name.removeprefix(f"{prefix}/"): array for name, array in weights.items() if name.startswith(f"{prefix}/")}


def descend(loss: Tensor, network: nn.Module, optimizer: torch.optim.Optimizer, *, max_norm: float) -> None:
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    nn.utils.clip_grad_norm_(network.parameters(), max_norm)
    optimizer.step()


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device


def in_chunks(function: Callable[..., Tensor], device: torch.device, *arrays: NDArray[Any]) -> NDArray[np.float32]:
    """Apply a function of tensors to arrays' rows. On the CPU, each core takes chunks of its own."""
    rows = 512 if device.type == "cpu" else 16_384

    @torch.inference_mode()
    def work(start: int) -> Tensor:
        return function(*(torch.tensor(array[start : start + rows], device=device) for array in arrays))

    starts, threads = range(0, len(arrays[0]), rows), torch.get_num_threads()
    if device.type != "cpu" or threads == 1:
        return torch.cat(list(map(work, starts))).cpu().numpy()
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return torch.cat(list(pool.map(work, starts))).numpy()
    finally:
        torch.set_num_threads(threads)
