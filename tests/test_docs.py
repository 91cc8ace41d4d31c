"""The examples in the docs, run as written against a real server."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from rbfcast_service.settings import Settings

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_curl(service, folder):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")

    def run(page):
        script = "".join(block for block in blocks(page, "sh") if block.startswith("curl"))
        script = script.replace("localhost:8000", service.http.base_url.netloc.decode())
        strict = 'set -e; curl() { command curl -sS --fail-with-body "$@"; echo; }\n'
        result = subprocess.run(
            ["sh", "-c", strict + script], capture_output=True, text=True, env=os.environ | {"no_proxy": "*"}
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


def test_the_readme_curl_example(run_curl):
    fitted, forecast = run_curl("README.md").splitlines()
    assert '"status":"succeeded"' in fitted
    assert len(re.search(r'"forecast":\[(.*?)\]', forecast)[1].split(",")) == 100


def test_the_api_page_curl_examples(run_curl):
    output = run_curl("docs/api.md")
    assert output.count('"forecast":[') == 2
    assert "step,timestamp,forecast" in output


def test_the_readme_python_example(folder):
    namespace = {}
    exec("".join(blocks("README.md", "python")), namespace)
    assert namespace["forecast"].to_dict()["horizon"] == 50


def test_every_setting_is_documented():
    documented = re.findall(r"^\| `(RBFCAST_\w+)`", (ROOT / "docs/deployment.md").read_text(), re.MULTILINE)
    assert set(documented) == {f"RBFCAST_{name.upper()}" for name in Settings.model_fields}
