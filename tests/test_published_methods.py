"""Each published method learns, saves and runs, and does the thing that defines it."""

import subprocess
import sys
import zlib

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from media import scene

from calibration.data.crops import noise_for
from calibration.methods import method_named
from calibration.methods.published.cut import contrastive_loss
from calibration.methods.published.discriminators import Statistical, feature_statistics
from calibration.methods.published.layouts import EARLIER, in_saved_layout
from calibration.pretrained.vgg import Vgg, random_vgg_weights
from calibration.training.own_style import own_materials
from calibration.training.trainer import Trainer
from engines.architectures import TORCH_ONLY
from engines.compile.check import check_stream
from engines.compile.selection import EngineConfig, Wanted, start_stream
from engines.errors import EngineError
from engines.networks import load_network, make_generator, stored_network
from engines.networks.generator import Normaliser, deviation_and_mean
from engines.networks.published import avatar_net, transforms, wct
from engines.networks.published.council import LEAST_FOCUS, focused
from engines.networks.published.layers import instance_norm
from engines.networks.published.resnet import blurred_half
from engines.networks.published.sanet import Attention
from engines.networks.published.u_gat_it import AdaLin, ClassActivation
from engines.networks.published.vgg_coders import VGG19, VggEncoder
from engines.runtimes.openvino_cpu import OpenVinoRuntime
from engines.styles.catalogue import find_style
from engines.styles.file import Style, write_styles
from streamer.offline.bench.bare import bare_spec

pytestmark = pytest.mark.usefixtures("no_downloads")

TINY = {"width": 4, "blocks": 2}
THIN = {"thinning": 8, "side": 32}
NETWORKS = {
    "johnson": TINY,
    "texture-net": {"width": 2, "scales": 2},
    "cin-paper": TINY,
    "stylebank": {"width": 4},
    "msg-net": {"width": 4, "blocks": 1, "side": 32},
    "diversified": TINY,
    "style-swap": THIN,
    "adain-paper": {"thinning": 8},
    "ghiasi": TINY | {"side": 80},
    "wct": THIN | {"levels": 2},
    "avatar-net": THIN,
    "sanet": THIN,
    "artflow": {"width": 4, "flows": 1},
    **dict.fromkeys(["unit", "munit", "drit", "council-gan", "cut", "spatchgan"], TINY),
    "u-gat-it": {"width": 4, "blocks": 1},
}


def materials_of(method, **settings):
    several = method_named(method).several_styles
    paintings = {"a": scene(0, 96, 96)[::-1].copy()} | (
        {"b": 255 - scene(0, 96, 96)} if several else {}
    )
    crop = 80 if method == "ghiasi" else 64
    usual = {"method": method, "crop": crop, "short_side": 96, "styles_per_step": 1}
    usual |= {"network": NETWORKS[method], "critic": {"width": 4}}
    return own_materials("made", paintings, {"photo": scene()}, usual | settings, small=True)


def trainer_of(method, steps=0, **settings):
    trainer = Trainer(materials_of(method, **settings))
    for _ in range(steps):
        trainer.advance()
    return trainer


def pictures(count=1, side=32, seed=0):
    return torch.rand(count, 3, side, side, generator=torch.Generator().manual_seed(seed))


def features(channels=6, side=12, seed=0):
    random = torch.Generator().manual_seed(seed)
    mixing = torch.randn(1, channels, channels, generator=random) / 3 + torch.eye(channels)
    return transforms.mixed(torch.randn(1, channels, side, side, generator=random), mixing) + seed


def painted(network, rgb, vector=None, noise=None):
    vector = network.neutral_style()[None] if vector is None else vector
    return network(
        rgb, noise_for(rgb) if noise is None else noise, vector.expand(len(rgb), -1, -1)
    )[0]


def covariance(x):
    return transforms.gram(x - x.mean((2, 3), keepdim=True))


@pytest.mark.parametrize(
    "method",
    [
        x if x in ("johnson", "adain-paper", "munit") else pytest.param(x, marks=pytest.mark.slow)
        for x in NETWORKS
    ],
)
def test_it_learns_and_its_file_runs_on_each_engine_that_it_can(method, tmp_path):
    trainer = trainer_of(method, 1)
    convolutions = [x for x in trainer.model.modules() if isinstance(x, torch.nn.Conv2d)]
    # oneDNN overruns its memory on their gradients, and only sometimes crashes.
    assert not [x for x in convolutions if x.kernel_size == (1, 1) and x.stride != (1, 1)]
    learning = [(n, w) for n, w in trainer.model.named_parameters() if w.requires_grad]
    assert [name for name, weight in learning if weight.grad is None] in ([], ["student.vectors.b"])
    trainer.save(tmp_path / "checkpoint")
    trainer.resume(tmp_path / "checkpoint")
    write_styles(file := tmp_path / "made.safetensors", styles := trainer.styles())
    spec = bare_spec(style := find_style(f"{file}#{styles[-1].name}"), 48, 32)
    assert painted(load_network(style), pictures(), torch.tensor(style.vector)[None]).std() > 1e-4
    if style.network.architecture not in TORCH_ONLY:
        runtime = OpenVinoRuntime()
        stream = runtime.load(runtime.build(spec, "fp32"), spec, "fp32")()
        assert check_stream(stream, spec) > 45


def waves(shape, phase):
    """Numbers that look random, and depend on no library's generator."""
    places = torch.arange(torch.Size(shape).numel(), dtype=torch.float64)
    return (places.square() * 0.37 + phase).sin().float().view(shape)


# One pixel each, as 0.6.0's code paints it.
@pytest.mark.parametrize(
    ("architecture", "settings", "pixel"),
    [
        ("resnet", TINY | {"halvings": 2}, [0.6368, 0.4873, 0.0461]),
        ("munit", TINY, [0.4833, 0.2885, 0.2744]),
        ("drit", TINY, [0.2986, 0.4191, 0.5103]),
        ("u-gat-it", TINY, [0.4694, 0.3196, 0.3416]),
        ("council-gan", TINY, [0.5926, 0.2838, 0.188]),
        ("diversified", TINY, [-0.4498, -0.7776, -1.2009]),
        ("ghiasi", TINY | {"side": 80}, [0.2334, 0.7399, 0.3572]),
        ("avatar-net", THIN, [0.0945, 0.3262, 0.0609]),
    ],
)
def test_settings_that_name_no_layout_paint_as_they_did(architecture, settings, pixel):
    network = make_generator(architecture, settings).requires_grad_(False)
    for name, weight in network.state_dict().items():
        size = (2 / weight[0].numel()) ** 0.5 * (1 if weight.ndim > 1 else 0.1)
        weight.copy_(waves(weight.shape, zlib.crc32(name.encode()) % 100) * size)
    if network.painting_side:
        vector = network.encode(waves((1, 3, 80, 80), 1) / 2 + 0.5)
    else:
        vector = (neutral := network.neutral_style()[None]) + waves(neutral.shape, 1) / 4
    result = painted(network, waves((1, 3, 32, 32), 2) / 2 + 0.5, vector, waves((1, 4, 8, 8), 3))
    assert result[0, :, 9, 20].tolist() == pytest.approx(pixel, abs=1e-3)


@pytest.mark.parametrize(
    "method",
    [
        "cut",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in NETWORKS
            if name != "cut" and EARLIER.keys() & method_named(name).network_settings
        ),
    ],
)
def test_a_checkpoint_goes_on_in_the_layout_that_it_has(method, tmp_path):
    [key] = EARLIER.keys() & method_named(method).network_settings
    materials, checkpoint = materials_of(method), tmp_path / "checkpoint"
    assert in_saved_layout(materials, checkpoint) is materials
    Trainer(materials).save(checkpoint)
    assert in_saved_layout(materials, checkpoint) is materials
    trainer_of(method, 1, network=NETWORKS[method] | {key: EARLIER[key]}).save(checkpoint)
    trainer = Trainer(in_saved_layout(materials, checkpoint))
    trainer.resume(checkpoint)
    assert trainer.progress.step == 1
    assert key not in trainer.method.student.network.settings


def test_a_method_that_cannot_be_exported_says_so_and_runs_on_torch(caplog):
    network = make_generator("wct", {"levels": 1})
    style = Style("", "", "", stored_network("wct", network), network.encode(pictures())[0].numpy())
    assert start_stream(Wanted((style,), (64, 64, "rgb"), EngineConfig()))[0].name == "torch"
    assert "wct cannot be exported" in caplog.text
    with pytest.raises(EngineError, match="only on torch"):
        start_stream(Wanted((style,), (64, 64, "rgb"), EngineConfig("openvino")))


def test_the_real_time_path_imports_none_of_them():
    program = (
        "import sys, numpy, streamer, streamer.cli.app, streamer.live.running\n"
        "streamer.Stylizer(engine='torch', brush=2)(numpy.zeros((8, 8, 3), 'B'))\n"
        "print([m for m in sys.modules if 'published' in m or m.startswith('calibration')])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_a_lent_vgg19_gives_the_same_features_but_for_their_scale():
    vgg, encoder = (
        Vgg(random_vgg_weights(vgg19=True), torch.device("cpu")).float(),
        VggEncoder(VGG19),
    )
    vgg.lend_weights(encoder, rgb := pictures(1, 160))
    middle = np.s_[0, :, 8:12, 8:12]  # the two pad differently
    ours, theirs = (
        encoder(rgb)[-1][middle].flatten(1),
        vgg(rgb, "relu4_1")["relu4_1"][middle].flatten(1),
    )
    assert vgg.name == "VGG19"
    assert F.cosine_similarity(ours, theirs)[theirs.amax(1) > 0.1].min() > 0.999
    assert 0.3 < ours.square().mean() < 1.5


@pytest.mark.slow
def test_johnson_lowers_its_style_loss():
    trainer = trainer_of(
        "johnson", learning_rate=0.03, steps=0, weights={"content": 0, "tone": 0, "palette": 0}
    )
    losses = [trainer.advance()[0]["style"] for _ in range(24)]
    assert np.mean(losses[-4:]) < 0.8 * losses[0]


@pytest.mark.parametrize("batch_norm", [False, True])
def test_texture_networks_use_noise_and_only_batch_norm_mixes_pictures(batch_norm):
    network, rgb = (
        make_generator("texture-net", {"scales": 3, "batch_norm": batch_norm}),
        pictures(2),
    )
    noise = noise_for(rgb)
    together, alone = (
        painted(network, rgb, noise=noise)[:1],
        painted(network, rgb[:1], noise=noise[:1]),
    )
    assert torch.allclose(together, alone, atol=1e-4) != batch_norm
    assert not torch.allclose(alone, painted(network, rgb[:1], noise=noise[1:]), atol=1e-3)


def test_cin_styles_are_only_gains_and_biases():
    first, second = trainer_of("cin-paper", 2).styles()
    assert first.network is second.network
    assert first.vector.shape == (2, 4 + 8 + 16 + 4 * 16 + 8 + 4)
    assert not np.array_equal(first.vector, second.vector)


def test_stylebank_styles_differ_only_in_their_banks():
    trainer = trainer_of("stylebank", 2)
    first, second = trainer.styles()
    [columns] = np.nonzero((first.vector != second.vector).any(0))
    bank = trainer.method.network.bank
    assert (columns.min(), columns.max() + 1) == (bank.start, bank.stop)


def test_msg_net_knows_a_painting_only_by_its_gram_matrix():
    network = make_generator("msg-net", {"width": 4, "blocks": 1})
    gram = covariance(network.features(painting := pictures(), instance_norm))
    held = network.encode(painting)[0, :, sum(network.norm_widths[:7]) :][:, : 32 * 16]
    assert torch.allclose(held.reshape(32, 32), gram[0] / gram.norm(), atol=1e-5)


@pytest.mark.parametrize("faithful", [False, True])
def test_diversified_synthesis_selects_by_one_hot_noise(faithful):
    network, rgb = make_generator("diversified", TINY | {"faithful": faithful}), pictures()
    one, other, noise = network.selecting(0)[None], network.selecting(20)[None], noise_for(rgb)
    assert (one != other).sum() == 2
    first = painted(network, rgb, one, noise)
    assert not torch.allclose(first, painted(network, rgb, other, noise), atol=1e-4)
    assert not torch.allclose(first, painted(network, rgb, one, -noise), atol=1e-4)


@given(st.integers(0, 999))
def test_style_swap_picks_the_nearest_patch(seed):
    ours, theirs = (transforms.patches(features(3, 6, n) - n) for n in (seed, seed + 1))
    best = F.cosine_similarity(ours[0, :, None], theirs[0], 2).argmax(1)
    assert torch.equal(transforms.nearest(ours, theirs)[0], theirs[0, best])


@pytest.mark.parametrize("side", [3, 5])
def test_swapping_patches_rebuilds_a_part_of_the_painting(side):
    part = (style := features(16, 16))[..., 3:14, 2:12]
    swapped = transforms.swapped(part + 0.1 * torch.randn_like(part), style, side)
    inner = np.s_[..., side - 1 : 1 - side, side - 1 : 1 - side]
    assert torch.allclose(swapped[inner], part[inner], atol=1e-5)


def test_adain_gives_the_paintings_means_and_deviations():
    network, content, style = (
        make_generator("vgg-adain", {"thinning": 8}),
        pictures(),
        pictures(seed=1) / 2,
    )
    Vgg(random_vgg_weights(), torch.device("cpu")).lend_weights(network.vgg, content)
    network.decoder = torch.nn.Identity()
    wanted, alive = network.encode(style), network.vgg(content)[-1].std((2, 3))[0] > 0.1
    found = deviation_and_mean(painted(network, content, wanted))
    assert torch.allclose(found[..., alive], wanted[..., alive], atol=1e-2)


def test_ghiasi_predicts_every_vector_from_100_numbers():
    network = trainer_of("ghiasi").method.network
    assert network.inception.outputs == 768
    vectors = network.predict(network.embed(torch.randn(200, 768))).detach()
    assert torch.linalg.matrix_rank(vectors - vectors.mean(0), atol=1e-3) == 100
    assert not torch.allclose(*network.encode(torch.cat([pictures(1, 80), pictures(1, 80) / 4])))


@given(st.integers(1, 99))
def test_wct_gives_the_paintings_mean_and_covariance(seed):
    style = features(seed=seed)
    result = wct.recoloured(features(side=9), wct.colouring_of(style))
    assert torch.allclose(covariance(result), covariance(style), atol=2e-3)
    assert torch.allclose(result.mean((2, 3)), style.mean((2, 3)), atol=1e-3)


def test_avatar_net_matches_patches_whatever_the_contents_own_colours(monkeypatch):
    monkeypatch.setattr(avatar_net, "STYLE_SHARE", 1)
    style = features(16, 14, 1)
    result = avatar_net.decorated(
        3 * style + 40, transforms.whitened(style), wct.colouring_of(style)
    )
    assert torch.allclose(result[..., 2:-2, 2:-2], style[..., 2:-2, 2:-2], atol=0.02)


def test_sanet_attends_to_the_painting_wherever_its_parts_are():
    attend, content, style = Attention(6, 4), features(), features(seed=1)
    shuffled = style.flatten(2)[..., torch.randperm(144)].view_as(style)
    assert torch.allclose(attend(content, style), attend(content, shuffled), atol=1e-4)
    assert (attend(content, style) - content).std((2, 3)).min() > 1e-3


def test_artflow_inverts_exactly():
    network, rgb = make_generator("artflow", {"width": 8}), pictures()
    for parameter in network.parameters():
        parameter.detach().add_(0.02 * torch.randn_like(parameter))
    for mode in (network.train, network.eval):
        assert torch.allclose(mode().revert(network.project(rgb)), rgb, atol=1e-4)
    assert torch.allclose(painted(network, rgb, network.encode(rgb)), rgb, atol=1e-3)


def shared_layers(method):
    theirs = set(method.back.parameters())
    return {n.rsplit(".", 2)[0] for n, w in method.network.named_parameters() if w in theirs}


def test_unit_shares_the_layers_on_both_sides_of_its_latent_space():
    assert shared_layers(trainer_of("unit", network=TINY | {"blocks": 4}).method) == {
        "blocks.1",
        "blocks.2",
    }


@pytest.mark.parametrize("method", ["munit", "drit"])
def test_a_code_is_sampled_or_read_and_leaves_the_content_alone(method):
    trainer, rgb = trainer_of(method, network=TINY | {"bypass": False}), pictures()
    network, (_, *samples) = trainer.method.network, trainer.styles()
    first, second = (painted(network, rgb, torch.tensor(s.vector)[None]) for s in samples[:2])
    assert not torch.allclose(first, second, atol=1e-3)
    reference = pictures(seed=1)
    in_halves = network.decode(network.content(rgb, instance_norm), rgb, network.code(reference))
    assert torch.allclose(in_halves, painted(network, rgb, network.encode(reference)), atol=1e-3)
    assert shared_layers(trainer.method) == (
        {"content.blocks.1", "first"} if method == "drit" else set()
    )


@pytest.mark.parametrize(("share", "over"), [(0.99999, (2, 3)), (0.00001, (1, 2, 3))])
def test_adalin_goes_from_instance_to_layer_normalisation(share, over):
    layer, x = AdaLin(6, 6, share), features(seed=3)
    norm = Normaliser([6, 6], torch.tensor([[[1.0], [0.0]]]).repeat(1, 1, 12), None, None, 1e-5)
    variance, mean = torch.var_mean(y := layer.conv(x), over, keepdim=True, correction=0)
    assert torch.allclose(layer(x, norm), (y - mean) / variance.sqrt(), atol=1e-3)


def test_class_activation_drops_a_channel_that_tells_the_classifiers_nothing():
    attention, x = ClassActivation(6), features()
    attention.classifiers.detach()[:, 2] = 0
    changed = x + (torch.arange(6) == 2)[:, None, None]
    assert all(map(torch.allclose, attention(x), attention(changed)))
    assert not torch.allclose(attention(x)[0], attention(x + 1)[0])


def test_a_councils_critics_take_the_other_members_work_as_real_and_there_is_no_cycle():
    method = trainer_of("council-gan", members=3).method
    losses, contests = method._translate(pictures(1, 64), pictures(1, 64, 1))
    council = [(real, made) for name, real, made in contests if "council" in name]
    assert torch.equal(council[0][0], torch.cat([council[1][1], council[2][1]]))
    assert set(losses) == {"focus"}


def test_a_council_member_lays_its_pictures_over_one_another():
    source, layers = pictures(), pictures(3, seed=1)
    focus = torch.tensor([0.0, 1, 0]).view(1, 3, 1, 1).expand(-1, -1, 32, 32)
    result = focused(torch.cat([layers.view(1, 9, 32, 32), focus], 1), source)
    assert torch.allclose(result, layers[1].lerp(layers[2], LEAST_FOCUS), atol=1e-6)


def test_cut_halves_through_a_binomial_filter():
    x, taps = features(), torch.tensor([1.0, 2, 1]) / 4
    kernel = taps.outer(taps).expand(6, 1, 3, 3)
    expected = F.conv2d(F.pad(x, [1] * 4, "reflect"), kernel, stride=2, groups=6)
    assert torch.allclose(blurred_half(x), expected, atol=1e-5)


def test_cut_wants_each_patch_to_match_its_own_place():
    keys = torch.randn(2, 64, 32)
    assert contrastive_loss(keys, keys) < 0.01
    assert contrastive_loss(keys.roll(1, 1), keys) > np.log(64)


def test_spatchgan_judges_statistics_and_no_place():
    x = features()
    shuffled = x.flatten(2)[..., torch.randperm(144)].view_as(x)
    assert torch.allclose(*(torch.stack(feature_statistics(y)) for y in (x, shuffled)), atol=1e-5)
    assert [Statistical(2)(pictures(1, side)).shape for side in (64, 128)] == [(1, 4 * 3)] * 2
