"""Follows docs/tutorial.md block by block, on the real library."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "tutorial.md").read_text()


@pytest.mark.described
def test_the_tutorial(tmp_path):
    release = re.search(r"pip install --target \. queuelib==(\S+)", PAGE)[1]
    installed = ROOT / ".environments" / "described" / f"queuelib-{release}"
    shutil.copytree(installed, tmp_path, dirs_exist_ok=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    commands = 0
    for before, kind, block in re.findall(r"(.*?)^```(\w+)\n(.*?)^```", PAGE, re.DOTALL | re.M):
        named = re.findall(r"`([\w/]+\.py)`", before)
        if kind == "python":
            (tmp_path / named[-1]).write_text(block)
        elif kind == "diff":
            old, new = (line[1:] + "\n" for line in block.splitlines())
            source = tmp_path / named[-1]
            source.write_text(source.read_text().replace(old, new))
        for session in block.split("$ ")[1:] if kind == "console" else ():
            command, _, shown = session.partition("\n")
            done = subprocess.run(
                command,
                shell=True,
                cwd=tmp_path,
                env=os.environ | {"PATH": path},
                capture_output=True,
                text=True,
            )
            pattern = ".*".join(map(re.escape, re.split(r"\.\.\.\n?", shown)))
            assert re.fullmatch(pattern, done.stdout, re.DOTALL), done.stdout + done.stderr
            commands += 1
    assert commands == 6
