import sys

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.peers import johnson, microast
from benchmarks.speed import run_command
from calibration.metrics.fid import frechet_distance


@pytest.mark.parametrize(("network", "published_gmac"), [(microast, 7.3), (johnson, 40.3)])
def test_the_peers_do_their_published_work_at_512_squared(network, published_gmac):
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        network()(torch.empty(1, 3, 512, 512))
    assert counter.get_total_flops() / 2e9 == pytest.approx(published_gmac, rel=0.02)


def test_the_frechet_distance_of_two_gaussians():
    rows = torch.randn(20_000, 4, generator=torch.Generator().manual_seed(0)).split(10_000)
    # Each dimension gives the squared gap of the means, and that of the deviations.
    assert frechet_distance(rows[0] * 3 + 1, rows[1]) == pytest.approx(4 * (1 + 4), rel=0.03)
    assert frechet_distance(rows[0][:3], rows[0][:3]) == pytest.approx(0, abs=1e-6)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_timed_command_reports_its_first_frame_and_its_memory(clip, tmp_path):
    figures = run_command(clip, tmp_path, "--brush=2")
    assert 0 < figures["first_frame_s"] < 12 / figures["fps"]
    assert figures["peak_mb"] > 50
