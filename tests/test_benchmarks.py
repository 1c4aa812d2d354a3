import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.peers import johnson, microast


@pytest.mark.parametrize(("network", "published_gmac"), [(microast, 7.3), (johnson, 40.3)])
def test_the_peers_do_their_published_work_at_512_squared(network, published_gmac):
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        network()(torch.empty(1, 3, 512, 512))
    assert counter.get_total_flops() / 2e9 == pytest.approx(published_gmac, rel=0.02)
