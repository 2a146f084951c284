"""Runs Ray's autoscaler v2 with schedref's scheduler. The options are Ray's own.

Usage: python -m schedref.engine.ray.autoscaler kuberay --cluster-name N --cluster-namespace S
       python -m schedref.engine.ray.autoscaler monitor --gcs-address HOST:PORT --logs-dir FOLDER
                                                        --autoscaling-config FILE
"""

import argparse
import runpy
import sys

from schedref.engine.ray._releases import UnsupportedRay

# The module of Ray's that each command runs, and its first arguments.
_PROGRAMS = {
    "kuberay": ("ray.scripts.scripts", ["kuberay-autoscaler"]),
    "monitor": ("ray.autoscaler.v2.monitor", []),
}


def _with_metrics(options: list[str]) -> list[str]:
    """Adds the addresses that `ray start` gives its own monitor, on which the metrics depend."""
    from ray._common.network_utils import build_address, is_localhost, parse_address
    from ray._private.services import get_node_ip_address
    from ray._raylet import GcsClient

    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--gcs-address", default="")
    address = parser.parse_known_args(options)[0].gcs_address
    if not (host_and_port := parse_address(address)):
        return options
    host, port = host_and_port
    if is_localhost(host):
        # Given a loopback address, the monitor would serve its metrics to this machine alone.
        nodes = GcsClient(address=address).get_all_node_info().values()
        heads = (node for node in nodes if node.is_head_node and node.state == node.ALIVE)
        own_ip = next((node.node_manager_address for node in heads), host)
        address = build_address(own_ip, port)
    else:
        own_ip = get_node_ip_address(address)
    # The last of an option counts, so the user's own `--monitor-ip` stands.
    return [f"--monitor-ip={own_ip}", *options, f"--gcs-address={address}"]


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in _PROGRAMS:
        wants_help = arguments in (["-h"], ["--help"])
        print(__doc__, file=sys.stdout if wants_help else sys.stderr)
        return 0 if wants_help else 2
    try:
        from schedref.engine.ray.scheduler import install
    except UnsupportedRay as error:
        print(f"Error: {error}", file=sys.stderr)
        return 3
    install()
    command, *options = arguments
    module, first = _PROGRAMS[command]
    sys.argv[1:] = first + (_with_metrics(options) if command == "monitor" else options)
    runpy.run_module(module, run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
