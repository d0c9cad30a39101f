"""The example that runs the shipped graphs in JavaScript gives the command's numbers."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
from helpers import PROJECT, RATE, talk_in_room

from roomacoustics.inference.shipped import BUNDLED

EXAMPLE = PROJECT / "examples/javascript"
pytestmark = pytest.mark.skipif(
    not (shutil.which("node") and (EXAMPLE / "node_modules").is_dir()),
    reason="needs Node and `npm install --prefix examples/javascript`",
)


@pytest.mark.parametrize("seconds", [2.5, 33.5])
def test_javascript_agrees_with_the_command(cli, seconds):
    talk = talk_in_room(0.7, seconds).astype("<f4")
    soundfile.write("talk.wav", talk, RATE, "FLOAT")
    expected = json.loads(cli("estimate", "talk.wav", "--json").out)
    expected |= {f"rt60_{hz}_s": interval for hz, interval in expected["rt60_bands_s"].items()}
    command = ["node", EXAMPLE / "estimate.js", BUNDLED]
    found = json.loads(subprocess.run(command, input=talk.tobytes(), capture_output=True, check=True).stdout)
    assert len(found) == 13
    for name, interval in found.items():
        np.testing.assert_allclose([*interval.values()], [*expected[name].values()], rtol=0.002, atol=0.002)
