"""Ways to train a generator, by the name that recipes and `--method` give."""

from pkgutil import resolve_name

from calibration.methods.method import Materials, Method
from engines.errors import UsageError

METHODS = {
    "cin": "cin:Cin",
    "adain": "adain:Adain",
    "mgan": "mgan:Mgan",
    "cyclegan": "cyclegan:CycleGan",
    "distillation": "distillation:Distillation",
    "mgan-paper": "mgan_paper:PaperMgan",
    "cyclegan-paper": "cyclegan:PaperCycleGan",
}


def method_named(name: str) -> type[Method]:
    if name not in METHODS:
        raise UsageError(f"unknown method '{name}': choose {', '.join(METHODS)}")
    return resolve_name(f"{__name__}.{METHODS[name]}")


def make_method(materials: Materials) -> Method:
    kind = method_named(materials.recipe.method)
    for style in materials.recipe.styles:
        if unknown := set(style.weights) - set(kind.weights):
            raise UsageError(
                f"no loss is called '{min(unknown)}': choose {', '.join(kind.weights)}"
            )
    return kind(materials)
