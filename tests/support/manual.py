"""Running the manual's examples."""

import os
import re
import subprocess

from tests.support.data import ROOT


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def follow_the_tutorial(folder, **environment):
    (folder / "last_named.py").write_text(blocks("tutorial.md", "python")[0])
    command = ["bash", "-ec", "".join(blocks("tutorial.md", "sh"))]
    said = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert said.returncode == 0, said.stderr
    assert [table for table in blocks("tutorial.md", "text") if table not in said.stdout] == []
