import contextlib
import copy
from unittest import mock

import pytest
import timm
import torch
import yaml
from helpers import RATE
from lightning.fabric.utilities import move_data_to_device
from torch.nn.utils import parameters_to_vector

from roomacoustics.data.mixing import mix
from roomacoustics.data.module import RoomDataModule
from roomacoustics.errors import UsageError
from roomacoustics.networks.ast import SpectrogramTransformer
from roomacoustics.networks.cnn import CNNNetwork
from roomacoustics.networks.registry import network_class
from roomacoustics.support.settings import setting_types
from roomacoustics.training.architectures import AST, CNN, CRNN
from roomacoustics.training.batches import label_table
from roomacoustics.training.config.classes import module_class
from roomacoustics.training.config.reading import configs_with_models, find_config, packaged_configs
from roomacoustics.training.losses import joint_loss, masked_mse
from roomacoustics.training.muon import Muon, muon_for

NAN = float("nan")
TINY = "vit_tiny_patch16_224.augreg_in21k_ft_in1k"
SMALL_MODELS = {
    "CNN": lambda: CNN(dropout=0),
    "CRNN": lambda: CRNN(dropout=0),
    "AST": lambda: AST(TINY, pretrained=False, depth=2),
}


@pytest.fixture(scope="module")
def batch(corpus):
    data = RoomDataModule(corpus, batch_size=4, simulated_share=0, seed=0)
    data.setup("fit")
    return next(iter(data.train_dataloader()))


def test_the_joint_loss_matches_a_hand_worked_value():
    outputs, labels = torch.tensor([[2.0, 1], [3, 5]]), torch.tensor([[1.0, 3], [2, 4]])
    # Volume: 2 * (1 + 1) / (2 * (1 + 4)) = 0.4. RT60: 1 * (4 + 1) / (2 * (9 + 16)) = 0.1.
    assert joint_loss(outputs, labels, (2, 1), 2) == pytest.approx(0.5)


def test_missing_labels_are_masked_and_keep_the_whole_batch_size():
    outputs = torch.tensor([[2.0, 1], [9, 5]], requires_grad=True)
    loss = joint_loss(outputs, torch.tensor([[1.0, NAN], [NAN, NAN]]), (2, 1), 2)
    loss.backward()
    assert loss.item() == pytest.approx(2 * 1 / (2 * 1))
    assert outputs.grad.tolist() == [[2, 0], [0, 0]]


def test_mse_is_over_the_labelled_clips():
    assert masked_mse(torch.tensor([[1.0], [7], [5]]), torch.tensor([[2.0], [NAN], [2]])) == 5
    assert masked_mse(torch.ones(2, 1), torch.full((2, 1), NAN)) == 0


def test_rt60_maps_onto_the_log_volume_range_and_back():
    network = CNNNetwork(volume_range_m3=(10, 100_000), rt60_range_s=(0.1, 10))
    values = torch.tensor([[10, 0.1], [1000, 1], [100_000, 10]])
    standardised = network.standardise(values)
    torch.testing.assert_close(standardised + network.log_volume_centre, torch.tensor([[1.0, 1], [3, 3], [5, 5]]))
    torch.testing.assert_close(network.to_units(standardised), values)


@pytest.mark.parametrize("config", configs_with_models())
def test_the_registry_names_each_module_and_its_network_and_all_can_compile(config):
    name = find_config(config).content["model"]["class_path"]
    assert module_class(name).__name__ == name
    assert network_class(name) is (
        None if "studies" in module_class(name).__module__ else module_class(name).network_class
    )
    assert "compile" in setting_types(module_class(name))


def test_the_volume_cnn_has_the_papers_parameter_count():
    assert sum(weight.numel() for weight in CNN(joint=False).parameters()) == 12_901


@pytest.mark.parametrize(("stride", "reads_last_rows"), [(14, True), (10, False)])
def test_the_ast_has_398_patches_and_by_default_reads_every_row(stride, reads_last_rows):
    network = SpectrogramTransformer(backbone=TINY, frequency_stride=stride, depth=1)
    features = torch.randn(1, 30, 1997, requires_grad=True)
    network(features)[0, 0].backward()
    assert network.positions.shape[2:] == (2, 199)
    assert bool(features.grad[0, 26:].any()) == reads_last_rows


@pytest.fixture(scope="module")
def vit():
    try:
        return timm.create_model(TINY, pretrained=True)
    except OSError as error:
        pytest.skip(f"needs the pretrained ViT-tiny: {error}")


def test_a_long_patch_starts_with_the_imagenet_response_to_a_steady_input(vit):
    network = SpectrogramTransformer(backbone=TINY, time_stride=64, depth=1, patch_frames=64)
    network.load_imagenet_weights()
    assert network.positions.shape[2:] == (2, 31)
    torch.testing.assert_close(network.patches.weight[:, 0].sum(2), vit.patch_embed.proj.weight.mean(1).sum(2))


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("CNN", "filters", [8, 8]),
        ("CRNN", "filters", [8, 8, 8, 8, 8, 0]),
        ("AST", "patch_frames", 9),
        ("AST", "patch_frames", 2000),
    ],
)
def test_an_impossible_size_is_refused_by_name(name, setting, value):
    with pytest.raises(UsageError, match=f"model.{setting}"):
        module_class(name)(**{setting: value}, **({"backbone": TINY} if name == "AST" else {}))


@pytest.mark.parametrize(("name", "matrices"), [("CNN", 6), ("CRNN", 8), ("AST", 9)])
def test_muon_takes_the_bodys_matrices_and_one_step_moves_every_weight(name, matrices, batch):
    torch.manual_seed(0)
    model = SMALL_MODELS[name]()
    model.hparams["muon"] = True
    optimizer, before = model.default_optimizer(), [weight.detach().clone() for weight in model.parameters()]
    assert len(optimizer.param_groups[0]["params"]) == matrices
    model.training_step(batch).backward()
    optimizer.step()
    for weight, old in zip(model.parameters(), before, strict=True):
        assert 0.05 < (weight - old).abs().max() / model.hparams.learning_rate < 10


@pytest.mark.parametrize(("has_bfloat16", "tolerance"), [(True, 0), (False, 0.05)])
def test_muon_takes_the_steps_that_timms_own_does(monkeypatch, has_bfloat16, tolerance):
    monkeypatch.setattr("roomacoustics.training.muon.cpu_has_bfloat16", lambda: has_bfloat16)
    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(3, 8, 3), torch.nn.Linear(4, 16), torch.nn.Conv2d(3, 8, 3), torch.nn.Linear(4, 16)]
    start = torch.nn.ModuleDict({"body": torch.nn.Sequential(*layers), "head": torch.nn.Linear(8, 2)})
    moves = []
    for step in (Muon.step, timm.optim.Muon.step):
        network = copy.deepcopy(start)
        optimizer = muon_for(network, learning_rate=0.01, weight_decay=0.1)
        torch.manual_seed(1)
        for _ in range(3):
            for weight in network.parameters():
                weight.grad = torch.randn_like(weight)
            step(optimizer)
        moves.append(parameters_to_vector(network.parameters()) - parameters_to_vector(start.parameters()))
    assert (moves[0] - moves[1]).norm() <= tolerance * moves[1].norm()
    assert torch.equal(*moves) == has_bfloat16


def test_muon_is_refused_beside_another_optimiser(cli):
    outcome = cli("fit", "--config", "cnn_joint.yaml", "--model.muon", "true", "--optimizer", "SGD", check=False)
    assert "either --model.muon or --optimizer" in outcome.refusal(2)


def test_imagenet_weights_are_adapted_as_the_paper_says(vit):
    network = SpectrogramTransformer(backbone=TINY)
    network.load_imagenet_weights()
    torch.testing.assert_close(network.patches.weight[:, 0], vit.patch_embed.proj.weight.mean(1))
    torch.testing.assert_close(network.blocks[11].mlp.fc2.weight, vit.blocks[11].mlp.fc2.weight)
    grid = vit.pos_embed[0, 1:].reshape(14, 14, -1)
    torch.testing.assert_close(network.positions[0, :, 0, 0], grid[6, 0])
    torch.testing.assert_close(network.positions[0, :, 1, -1], grid[7, -1])


@pytest.mark.parametrize("backbone", ["hf-hub:someone/something", "no_such_model", "resnet18"])
def test_a_backbone_must_be_one_of_timms_plain_vits(backbone):
    with pytest.raises(UsageError, match=backbone):
        SpectrogramTransformer(backbone=backbone)


@pytest.mark.parametrize("name", SMALL_MODELS)
def test_any_clip_length_gives_positive_estimates(name):
    model = SMALL_MODELS[name]().eval()
    for seconds in (0.01, 1, 2.7, 9):
        estimates = model(torch.randn(2, int(seconds * RATE)))
        assert estimates.shape == (2, 2)
        assert (estimates > 0).all()


def test_an_untrained_crnn_hears_the_start_of_a_clip(batch):
    torch.manual_seed(0)
    model = SMALL_MODELS["CRNN"]().network
    features = model.front_end(batch.audio).requires_grad_()
    model.head(model.body(features)).sum().backward()
    first_second, *_, last_second = (part.abs().sum() for part in features.grad.chunk(4, 2))
    assert first_second > 0.05 * last_second


@pytest.mark.parametrize(("name", "rate"), [("CNN", 2e-3), ("CRNN", 4e-3), ("AST", 5e-4)])
def test_one_batch_can_be_overfitted(name, rate, batch):
    torch.manual_seed(0)
    model = SMALL_MODELS[name]()
    features = model.network.front_end(batch.audio[:, : 2 * RATE])
    model.network.front_end = torch.nn.Identity()
    labels = label_table(batch, model.targets)
    optimizer = torch.optim.Adam(model.parameters(), rate)
    for _ in range(400):
        outputs = model.network.outputs(features)
        factors = (model.network.to_units(outputs) / labels).nan_to_num(1)
        if factors.log().abs().max() < 0.05:
            return
        optimizer.zero_grad()
        model.loss(outputs, model.network.standardise(labels)).backward()
        optimizer.step()
    pytest.fail(f"still off by factors of {factors.tolist()}")


@pytest.mark.parametrize("config", ["cnn_joint.yaml", "crnn_joint.yaml", "ast_joint.yaml"])
def test_neither_weight_decay_nor_float16_swamps_the_joint_loss(config, batch):
    torch.manual_seed(0)
    settings = yaml.safe_load(packaged_configs()[config].read_text())
    model = module_class(settings["model"]["class_path"])(**settings["model"]["init_args"])
    loss = model.loss(model.network.outputs(batch.audio[:2, : RATE * 2]), model.standardised_labels(batch)[:2])
    (loss * 2 / settings["data"]["batch_size"]).backward()
    gradients = torch.cat([weight.grad.flatten() for weight in model.parameters()])
    weights = torch.cat([weight.detach().flatten() for weight in model.parameters()])
    assert model.hparams.weight_decay * weights.norm() < 0.01 * gradients.norm()
    # 65,536 is where the loss scaler starts.
    lost = (gradients * 65_536).half().float() / 65_536 - gradients
    assert lost.norm() < 0.001 * gradients.norm()


@pytest.mark.parametrize("name", SMALL_MODELS)
def test_bfloat16_autocast_gives_nearly_the_same_loss_in_float32(name, batch):
    model = SMALL_MODELS[name]()
    with torch.autocast("cpu", torch.bfloat16):
        mixed = model.training_step(batch)
    assert mixed.dtype == torch.float32
    assert mixed.item() == pytest.approx(model.training_step(batch).item(), rel=0.02)


@pytest.mark.parametrize("name", SMALL_MODELS)
def test_a_step_never_reads_a_value_back_from_the_device(name, corpus):
    # Meta tensors have no values, so reading one, or a shape that depends on one, raises.
    data = RoomDataModule(corpus, batch_size=2, simulated_share=0, seed=0)
    data.setup("fit")
    ingredients = move_data_to_device(data.datasets["train"].batch(range(2)), torch.device("meta"))
    model = SMALL_MODELS[name]().to("meta")
    with mock.patch("torch.autocast", return_value=contextlib.nullcontext()):
        model.training_step(mix(ingredients)).backward()
    assert all(weight.grad.is_meta for weight in model.parameters())
