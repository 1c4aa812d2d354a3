"""MSG-Net reads its style images anew at each step, with the layers that read the picture."""

from torch import Tensor

from calibration.data.crops import painting_crops
from calibration.methods.adain import encoded
from calibration.methods.method import Materials, Student
from calibration.methods.published.base import SMALL
from calibration.methods.published.gram import GramMethod
from calibration.recipe import StyleRecipe
from engines.networks.published import msg_net


class MsgNet(GramMethod[msg_net.MsgNet]):
    """Gram losses, with style vectors that are encoded and not learnt."""

    family = architecture = "msg-net"
    weights = GramMethod.weights | {"palette": 12.0}
    small_recipe = SMALL | {"network": {"width": 16, "blocks": 2, "side": 256}}

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        self.student.vectors.clear()

    def vector(self, student: Student, style: StyleRecipe) -> Tensor:
        painting = self.materials.painting(style)
        if student.training:  # a large part has nearly the same Gram matrix, and costs less
            painting = painting_crops(painting, 1, style.short_side * 3 // 4, 0)
        return encoded(student, painting)[0]
