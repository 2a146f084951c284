"""What an exported test must know of the installed Ray, read from its source."""

import ast
import json
import subprocess
import sys
from pathlib import Path

from schedref.conformance.errors import CannotJudge, InputError
from schedref.conformance.running.open import TargetSpec

# A case with several replicas runs this often, since ties go by chance and by string hashes.
SEEDS = 16
# What the routers import but never decide with, and a plain `pip install ray` cannot import.
_TRANSPORT = """
    grpc starlette starlette.types ray._private.grpc_utils ray.serve.grpc_util
    ray.serve.generated ray.serve.generated.serve_pb2 ray.serve.generated.serve_pb2_grpc
    ray.serve._private.http_util ray.serve._private.long_poll ray.serve._private.replica_result
    ray.serve._private.serialization ray.serve._private.utils
    ray.serve._private.thirdparty.get_asgi_route_name ray._common.pydantic_compat
"""
_PACKAGES = ("ray", "pyarrow", "pandas", "fastapi")
_FIND = f"""
import importlib.util, json
specs = {{name: importlib.util.find_spec(name) for name in {_PACKAGES!r}}}
print(json.dumps({{name: spec.origin for name, spec in specs.items() if spec}}))
"""


class RaySource:
    def __init__(self, spec: TargetSpec) -> None:
        if spec.name != "ray" or spec.program:
            raise InputError("a test of this component can be exported only for --target ray")
        python = spec.python or sys.executable
        found = subprocess.run([python, "-c", _FIND], capture_output=True, text=True, check=False)
        if found.returncode or "ray" not in (origins := json.loads(found.stdout.splitlines()[-1])):
            raise CannotJudge(f"Ray is not installed for {python}")
        self._folder = Path(origins["ray"]).parents[1]
        # Those of the libraries' extras that a plain `pip install ray` leaves out.
        self.missing = frozenset(_PACKAGES) - origins.keys()

    def serve_stand_ins(self) -> list[str]:
        modules = _TRANSPORT.split() if "fastapi" in self.missing else []
        return [name for name in modules if not name.endswith("_compat") or self.has(name)]

    def has(self, module: str) -> bool:
        return self._path(module).exists()

    def parameters(self, module: str, owner: str, function: str) -> list[str]:
        """Those of a method, with `self`. So there are none only if there is no such method."""
        return [
            parameter.arg
            for node in ast.parse(self._path(module).read_bytes()).body
            if isinstance(node, ast.ClassDef) and node.name == owner
            for method in node.body
            if isinstance(method, ast.FunctionDef | ast.AsyncFunctionDef)
            and method.name == function
            for parameter in method.args.args + method.args.kwonlyargs
        ]

    def _path(self, module: str) -> Path:
        return self._folder.joinpath(*module.split(".")).with_suffix(".py")
