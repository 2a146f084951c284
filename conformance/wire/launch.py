"""Serves adapters under an interpreter that does not have schedref installed.

Usage: python launch.py COMPONENT MODULE:ATTRIBUTE        one of a component's own adapters
       python launch.py --host ARGUMENT...                a user's, as for host.py
       python launch.py --baseline ARGUMENT...            the same, with the current folder last
"""

import os
import sys
from pathlib import Path
from types import ModuleType

PYTHON_MIN = (3, 10)
# Where the package that holds a named target is installed, if that is not in this environment.
TARGET_PACKAGE = "SCHEDREF_TARGET_PACKAGE"


class _LentPackage:
    """Finds that one package, never those that are installed beside it."""

    @staticmethod
    def find_spec(name: str, *context: object) -> object:
        from importlib.machinery import PathFinder

        lent, _, folder = os.environ.get(TARGET_PACKAGE, "").partition("=")
        return PathFinder.find_spec(name, [folder]) if name == lent else None


def main() -> None:
    if sys.version_info < PYTHON_MIN:
        sys.exit(f"--python needs Python 3.10 or later, and this is {sys.version.split()[0]}")
    # Only our own package becomes visible, never the packages that are installed beside it.
    package = sys.modules["schedref"] = ModuleType("schedref")
    root = Path(__file__).parents[2]
    # In a checkout, the descriptions have a folder of their own.
    package.__path__ = [str(root), str(root / "descriptions")]
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).parent.resolve()]
    sys.meta_path.append(_LentPackage)  # type: ignore[arg-type]

    from schedref.conformance.wire import host

    if search_path := {"--host": ["", *sys.path], "--baseline": [*sys.path, ""]}.get(sys.argv[1]):
        host.main(sys.argv[2], os.pathsep.join(search_path), *sys.argv[3:])
        return
    component, location = sys.argv[1:]
    host.serve_here({component: lambda: host.open_ready_made(location)})


if __name__ == "__main__":
    main()
