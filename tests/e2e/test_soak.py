import json
import subprocess
import sys

import pytest


@pytest.mark.long(25)
def test_a_short_soak_loses_nothing(request, postgresql_installed):
    """On PostgreSQL, whose cluster it kills too. SQLite's kills are in test_jobs and test_live."""
    script = request.config.rootpath / "benchmarks" / "soak.py"
    command = [sys.executable, script, "postgresql", "--fits=3", "--kills=2", "--worker-timeout=3"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    report = json.loads(result.stdout)
    accepted = 6 + report["refits"] + report["panels"]
    assert (report["accepted"], report["succeeded"], report["kills"]) == (accepted, accepted, 2)
    assert report["backups"] >= report["backups_while_fits_ended"] > 0
    assert report["readings"] > 3 and report["refits"] > 0
    assert report["webhook_attempts"] > report["events_delivered"] >= accepted + report["anomalies"] > accepted + 2
