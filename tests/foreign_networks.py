"""Other projects' checkpoints, made up from their keys, and plain torch that runs them."""

import torch
import torch.nn.functional as F


class Checkpoint(dict):
    """Running a network on an empty one makes up its weights; running it again uses them."""

    def conv(
        self, name, x, outputs, kernel=3, stride=1, *, pad=None, mode="reflect", groups=1, bias=True
    ):
        shape = outputs, x.shape[1] // groups, kernel, kernel
        weight = self.setdefault(
            f"{name}.weight", torch.randn(shape) * (2 / shape[1]) ** 0.5 / kernel
        )
        offset = self.setdefault(f"{name}.bias", torch.randn(outputs) / 10) if bias else None
        return F.conv2d(
            F.pad(x, pad or [kernel // 2] * 4, mode), weight, offset, stride, groups=groups
        )

    def norm(self, name, x, groups=None):
        gain = self.setdefault(f"{name}.weight", torch.rand(x.shape[1]) + 0.5)
        bias = self.setdefault(f"{name}.bias", torch.randn(x.shape[1]) / 5)
        return F.group_norm(x, groups or x.shape[1], gain, bias)


def fast_neural_style(c, rgb):
    x = rgb * 255
    for n, (width, kernel, stride) in enumerate([(8, 9, 1), (16, 3, 2), (32, 3, 2)], 1):
        x = c.norm(f"in{n}", c.conv(f"conv{n}.conv2d", x, width, kernel, stride)).relu()
        c[f"in{n}.running_mean"], c[f"in{n}.running_var"] = torch.ones(2, width)
    for n in range(1, 6):
        inner = c.norm(f"res{n}.in1", c.conv(f"res{n}.conv1.conv2d", x, 32)).relu()
        x = x + c.norm(f"res{n}.in2", c.conv(f"res{n}.conv2.conv2d", inner, 32))
    for n, width in ((1, 16), (2, 8)):
        x = c.conv(f"deconv{n}.conv2d", F.interpolate(x, scale_factor=2.0), width)
        x = c.norm(f"in{n + 3}", x).relu()
    c.setdefault("deconv3.conv2d.weight", torch.randn(3, 8, 9, 9) * 2)
    c.setdefault("deconv3.conv2d.bias", torch.full([3], 128.0))
    return c.conv("deconv3.conv2d", x, 3, 9) / 255


def cyclegan(c, rgb, blocks=9, second=5):
    x = F.instance_norm(c.conv("model.1", rgb * 2 - 1, 8, 7)).relu()
    c["model.2.running_mean"] = torch.ones(8)
    for n, width in ((4, 16), (7, 32)):
        x = F.instance_norm(c.conv(f"model.{n}", x, width, 3, 2, mode="constant")).relu()
    for n in range(10, 10 + blocks):
        inner = F.instance_norm(c.conv(f"model.{n}.conv_block.1", x, 32)).relu()
        x = x + F.instance_norm(c.conv(f"model.{n}.conv_block.{second}", inner, 32))
    for n, width in ((10 + blocks, 16), (13 + blocks, 8)):
        weight = c.setdefault(f"model.{n}.weight", torch.randn(2 * width, width, 3, 3) / 9)
        x = F.instance_norm(F.conv_transpose2d(x, weight, None, 2, 1, 1)).relu()
    return c.conv(f"model.{17 + blocks}", x, 3, 7).tanh() / 2 + 0.5


def short_cyclegan_with_dropout(c, rgb):
    return cyclegan(c, rgb, 6, 6)


def animegan(c, rgb):
    def unit(name, x, outputs, kernel=3, stride=1, groups=1):
        pad = [0, 1, 0, 1] if stride == 2 else None
        x = c.conv(f"{name}.1", x, outputs, kernel, stride, pad=pad, groups=groups, bias=groups > 1)
        return F.leaky_relu(c.norm(f"{name}.2", x, 1), 0.2)

    def units(block, x, *layers):
        for n, layer in enumerate(layers):
            x = unit(f"block_{block}.{n}", x, *layer)
        return x

    x = units("a", rgb * 2 - 1, (32, 7), (64, 3, 2), (64,))
    x = units("c", units("b", x, (128, 3, 2), (128,)), (128,))
    for n in range(1, 5):
        name, wide = f"block_c.{n}.layers", 2 * x.shape[1]
        inner = unit(f"{name}.1", unit(f"{name}.0", x, wide, 1), wide, groups=wide)
        x = c.norm(f"{name}.3", c.conv(f"{name}.2", inner, 256, 1, bias=False), 1) + (
            x if n > 1 else 0
        )
    x = unit("block_c.5", x, 128)
    for block, layers in (("d", [(128,), (128,)]), ("e", [(64,), (64,), (32, 7)])):
        x = units(block, F.interpolate(x, None, 2.0, "bilinear", True), *layers)
    return c.conv("out_layer.0", x, 3, 1, bias=False).tanh() / 2 + 0.5


def _moments(x):
    return (x.var((2, 3), keepdim=True) + 1e-5).sqrt(), x.mean((2, 3), keepdim=True)


def _restyled(x, style):
    (deviation, mean), (gain, bias) = _moments(x), _moments(style)
    return (x - mean) / deviation * gain + bias


def adain(files, rgb, painting):
    vgg, decoder = (files.setdefault(name, Checkpoint()) for name in ("vgg_normalised", "decoder"))

    def encode(x):
        x = vgg.conv("0", x, 3, 1)
        for n, width in zip(
            (2, 5, 9, 12, 16, 19, 22, 25, 29), (1, 1, 2, 2, 4, 4, 4, 4, 8), strict=True
        ):
            x = vgg.conv(
                n, F.max_pool2d(x, 2, ceil_mode=True) if n in (9, 16, 29) else x, 64 * width
            ).relu()
        return x

    x = _restyled(encode(rgb), style := encode(painting))
    vgg.conv(32, style, 4)  # the real file goes on past relu4_1
    for n, width in zip((1, 5, 8, 11, 14, 18, 21, 25), (4, 4, 4, 4, 2, 2, 1, 1), strict=True):
        x = decoder.conv(
            n, F.interpolate(x, scale_factor=2.0) if n in (5, 18, 25) else x, 64 * width
        ).relu()
    decoder.setdefault("28.weight", torch.randn(3, 64, 3, 3) / 200)
    decoder.setdefault("28.bias", torch.full([3], 0.5))
    return decoder.conv(28, x, 3)


def microast(files, rgb, painting):
    def conv(file, name, *arguments, **options):
        checkpoint = files.setdefault(f"{file}_iter_160000", Checkpoint())
        return checkpoint.conv(f"{name}.conv_layer", *arguments, **options)

    def encode(file, x):
        x, levels = conv(file, "enc1.0", x, 16, 9).relu(), []
        for n, width in ((2, 32), (6, 64)):
            x = conv(file, f"enc1.{n}", x, width, 3, 2, groups=width // 2).relu()
            x = conv(file, f"enc1.{n + 2}", x, width, 1).relu()
        for name in ("enc1.10", "enc2.0"):
            levels.append(
                x := x + conv(file, f"{name}.conv2", conv(file, f"{name}.conv1", x, 64).relu(), 64)
            )
        return levels

    x, styles = encode("content_encoder", rgb)[1], encode("style_encoder", painting)
    for block, level in ((1, 2), (2, 1)):
        style = styles[level - 1]
        g, h = (
            _moments(conv("modulator", f"{k}{level}.0", style, 64, groups=64))[1]
            for k in ("weight", "bias")
        )
        x = _restyled(x, style)
        inner = (g * conv("decoder", f"dec{block}.conv1", x, 64) + h * x).relu()
        x = x + g * conv("decoder", f"dec{block}.conv2", inner, 64) + h * inner
    for n, width in ((1, 32), (6, 16)):
        x = conv(
            "decoder", f"dec3.{n}", F.interpolate(x, None, 2.0, "bilinear"), width, groups=width
        ).relu()
        x = conv("decoder", f"dec3.{n + 2}", x, width, 1).relu()
    last = files["decoder_iter_160000"]
    last.setdefault("dec3.10.conv_layer.weight", torch.randn(3, 16, 9, 9) / 150 / x.std())
    last.setdefault("dec3.10.conv_layer.bias", torch.full([3], 0.5))
    return conv("decoder", "dec3.10", x, 3, 9)
