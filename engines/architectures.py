"""The generators' names in style files, and what is known of each without importing torch."""

# By name, so that using one imports none of the others.
ARCHITECTURES = {
    "unet": "unet:UNet",
    "painter": "painter:Painter",
    "any-painter": "any_painter:AnyPainter",
    "cartoon": "drawn.inked:Cartoon",
    "comic": "drawn.inked:Comic",
    "pencil": "drawn.hatched:Pencil",
    "engraving": "drawn.hatched:Engraving",
    "watercolour": "drawn.coloured:Watercolour",
    "pastel": "drawn.coloured:Pastel",
    "flat": "drawn.flat:Flat",
    "johnson": "published.johnson:Johnson",
    "resnet": "published.resnet:Resnet",
    "animegan": "published.animegan:AnimeGan",
    "microast": "published.microast:MicroAst",
    "vgg-adain": "published.vgg_adain:VggAdain",
    "mgan": "published.mgan:MganDecoder",
    "johnson-2016": "published.johnson:OriginalJohnson",
    "texture-net": "published.texture_net:TextureNet",
    "stylebank": "published.stylebank:StyleBank",
    "msg-net": "published.msg_net:MsgNet",
    "diversified": "published.diversified:Diversified",
    "style-swap": "published.style_swap:StyleSwap",
    "ghiasi": "published.ghiasi:Ghiasi",
    "wct": "published.wct:Wct",
    "avatar-net": "published.avatar_net:AvatarNet",
    "sanet": "published.sanet:SaNet",
    "artflow": "published.artflow:ArtFlow",
    "munit": "published.munit:Munit",
    "drit": "published.drit:Drit",
    "u-gat-it": "published.u_gat_it:UGatIt",
    "council-gan": "published.council:CouncilMember",
    "spade": "published.spade:Spade",
    "underpainted": "underpainted:Underpainted",
    "garment-vae": "garment_vae:GarmentVae",
    "clothes": "clothes:ClothesSegmenter",
    "keyer": "keyer:Keyer",
}
# ONNX lacks an operator of each: the first two decompose a matrix for each frame.
TORCH_ONLY = ("wct", "avatar-net", "underpainted")
# These read a style image through ONNX, so that a warm start needs no torch.
COMPILED_ENCODERS = ("any-painter", "microast", "vgg-adain")
# These and the drawn looks use no more of torch than `engines.tracing` stands in for.
LIGHT = ("unet", "painter", "any-painter", "clothes")


def is_drawn(architecture: str) -> bool:
    """Whether it is a drawn look: filters with no weights, which always run in FP32."""
    return ARCHITECTURES.get(architecture, "").startswith("drawn.")


def needs_torch(architecture: str) -> bool:
    """Whether only torch itself can export it."""
    return architecture not in LIGHT and not is_drawn(architecture)


def module_of(architecture: str) -> str:
    """The name of the module that defines it."""
    return f"engines.networks.{ARCHITECTURES.get(architecture, '').partition(':')[0]}"
