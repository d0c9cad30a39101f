"""What other devices and launchers need, checked without them."""

from types import SimpleNamespace

import pytest
import torch
from helpers import RATE
from lightning.pytorch.plugins.environments import LightningEnvironment, SLURMEnvironment
from torch.utils._python_dispatch import TorchDispatchMode

from roomacoustics.data.effects.spec_augment import Deformation, spec_augment
from roomacoustics.data.mixing import Clips
from roomacoustics.data.workers import default_workers
from roomacoustics.training.architectures import CRNN, Clarity, Estimator


def clips_for(module):
    labels = dict.fromkeys(module.output_names, torch.full((2,), 2.0))
    return Clips(torch.randn(2, 2 * RATE), labels, torch.arange(2), torch.zeros(2, dtype=torch.long), ["a", "b"])


@pytest.mark.parametrize("architecture", [CRNN, Clarity])
def test_recurrent_layers_run_outside_autocast(architecture):
    module, seen = architecture(), []
    for layer in module.modules():
        if isinstance(layer, torch.nn.RNNBase):
            layer.register_forward_pre_hook(
                lambda _, inputs: seen.append((torch.is_autocast_enabled("cpu"), inputs[0].dtype))
            )
    with torch.autocast("cpu", torch.bfloat16):
        module.training_step(clips_for(module))
    assert seen == [(False, torch.float32)]


def test_the_estimators_loss_is_not_rounded_by_autocast():
    # Its head starts at zero, so the loss does not depend on the layers that autocast rounds.
    module = Estimator(channels=4, hidden=8, blocks=1)
    clips = clips_for(module)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = module.training_step(clips)
    assert mixed.item() == pytest.approx(module.training_step(clips).item(), rel=1e-6)


def test_accumulated_gradients_outlast_the_memory_of_a_cuda_graph():
    module, graph_memory = CRNN(compile="graphs"), torch.ones(2)
    module.trainer = SimpleNamespace(accumulate_grad_batches=2, world_size=1)
    module.network.head.bias.grad = graph_memory
    module.on_train_batch_start(clips_for(module), 1)
    graph_memory.zero_()
    assert module.network.head.bias.grad.tolist() == [1, 1]


def test_spec_augment_gathers_no_complex_numbers():
    gathered = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            if "gather" in str(operation):
                gathered.append(args[0].dtype)
            return operation(*args, **kwargs or {})

    with Watch():
        spec_augment(torch.randn(1, RATE), torch.tensor([Deformation(0.4, 0.5)]))
    assert gathered == [torch.float32]


@pytest.mark.parametrize(
    ("platform", "device", "devices", "cores", "launcher", "expected"),
    [
        ("linux", "cpu", 1, 32, LightningEnvironment, 0),
        ("linux", "cuda", 1, 32, LightningEnvironment, 8),
        ("linux", "cuda", 4, 16, LightningEnvironment, 3),
        ("linux", "cuda", 4, 8, SLURMEnvironment, 7),
        ("darwin", "mps", 1, 12, LightningEnvironment, 1),
    ],
)
def test_the_workers_suit_the_machine(monkeypatch, platform, device, devices, cores, launcher, expected):
    strategy = SimpleNamespace(root_device=torch.device(device), cluster_environment=launcher())
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", str(cores))
    monkeypatch.setattr("roomacoustics.data.workers.count_cores", lambda: cores)
    monkeypatch.setattr("roomacoustics.data.workers.sys", SimpleNamespace(platform=platform))
    assert default_workers(SimpleNamespace(strategy=strategy, num_devices=devices)) == expected
