import json
import subprocess
import sys

import pytest


@pytest.mark.long(25)
@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_short_soak_loses_nothing(request, kind):
    if kind == "postgresql":
        request.getfixturevalue("postgresql_installed")
    script = request.config.rootpath / "benchmarks" / "soak.py"
    command = [sys.executable, script, kind, "--fits=3", "--kills=2", "--worker-timeout=3"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    report = json.loads(result.stdout)
    assert (report["accepted"], report["succeeded"], report["kills"]) == (4 + report["refits"], report["accepted"], 2)
    assert report["readings"] > 3 and report["refits"] > 0
