"""The baseline's side of each contest. Its mode is `float32`, `autocast` or `compiled` autocast."""

import time
from collections.abc import Callable

import torch

from benchmarks.contest import Workload, host_peak_bytes
from benchmarks.torch_baseline import Baseline
from benchmarks.torch_retinal import NETWORKS
from tests.reference import rule_weights

CUDA = torch.cuda.is_available()
DEVICE = "cuda" if CUDA else "cpu"


def predict(name: str, mode: str, shape: tuple[int, int]) -> Workload:
    """From an image on the host to a map on the host, padded as the network needs."""
    network, _ = _network(name, mode)
    multiple = 16 if name in NETWORKS else 32
    image = 255 * torch.rand(1, *(-(-side // multiple) * multiple for side in shape))
    return _workload(torch.no_grad()(lambda: network(image.to(DEVICE)).cpu()), mode)


def forward(name: str, mode: str, shape: tuple[int, int, int]) -> Workload:
    network, _ = _network(name, mode)
    images = 255 * torch.rand(shape, device=DEVICE)
    return _workload(torch.no_grad()(lambda: network(images)), mode)


def train(name: str, mode: str, shape: tuple[int, int, int]) -> Workload:
    network, weights = _network(name, mode)
    optimizer = torch.optim.Adam([weight.requires_grad_() for weight in weights], 1e-5)
    images, labels = (
        255 * torch.rand(shape, device=DEVICE),
        2 + 58 * torch.rand(shape, device=DEVICE),
    )

    def run() -> None:
        d = network(images).log() - labels.log()
        (10 * (d.square().mean() - 0.85 * d.mean() ** 2).sqrt()).backward()
        optimizer.step()
        optimizer.zero_grad()

    return _workload(run, mode)


def _network(name: str, mode: str) -> tuple[Callable, list[torch.Tensor]]:
    """Every flow model's baseline is the published OCTA-Flow."""
    if name in NETWORKS:
        baseline = NETWORKS[name]().eval().to(DEVICE)
        weights = dict(baseline.named_parameters())
    else:
        weights = {k: torch.from_numpy(v).to(DEVICE) for k, v in rule_weights.state_dict().items()}
        baseline = Baseline(weights)

    def network(images: torch.Tensor) -> torch.Tensor:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=mode != "float32"):
            return baseline(images).float()

    return torch.compile(network) if mode == "compiled" else network, list(weights.values())


def _workload(work: Callable[[], object], mode: str) -> Workload:
    def run() -> None:
        work()
        if CUDA:
            torch.cuda.synchronize()

    peak_bytes = torch.cuda.max_memory_allocated if CUDA else host_peak_bytes
    if mode != "compiled":
        return Workload(run, peak_bytes)
    start = time.perf_counter()
    run()
    torch.cuda.empty_cache()
    return Workload(run, peak_bytes, time.perf_counter() - start)
