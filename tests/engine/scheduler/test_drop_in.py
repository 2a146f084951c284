import sys
from pathlib import Path

import pytest

from schedref.engine.ray import autoscaler

HERE = Path(__file__).parent


@pytest.mark.ray
@pytest.mark.long
def test_it_decides_as_ray_does_except_where_ray_breaks_a_law(under_ray):
    print(under_ray(HERE / "beside_ray.py", "agreement"))


@pytest.mark.ray
def test_it_is_never_worse_than_ray_on_whole_requests(under_ray):
    print(under_ray(HERE / "never_worse.py"))


@pytest.mark.ray
@pytest.mark.parametrize(
    "checks",
    [
        "events availability head_among_workers no_aborted_round installation",
        "even_splits leaving_nodes launch_config_check oversubscribed_node",
        "fallback",
    ],
)
def test_the_drop_in(under_ray, checks):
    under_ray(HERE / "beside_ray.py", *checks.split())


@pytest.mark.ray
@pytest.mark.parametrize(
    ("command", "option"), [("kuberay", "--cluster-namespace"), ("monitor", "--gcs-address")]
)
def test_the_launcher_hands_its_options_to_ray(under_ray, command, option):
    assert option in under_ray("-m", autoscaler.__name__, command, "--help")


def test_the_launcher_names_its_commands(capsys):
    assert autoscaler.main(["start"]) == 2
    assert "kuberay --cluster-name" in capsys.readouterr().err


def test_the_launcher_refuses_an_untested_release(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", type("Ray", (), {"__version__": "2.55.1"}))
    assert autoscaler.main(["monitor"]) == 3
    assert "tested on 2.61, but this is Ray 2.55.1" in capsys.readouterr().err
