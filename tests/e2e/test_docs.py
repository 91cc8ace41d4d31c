"""Every example in the README, the guides and the reference, run as written against a real server."""

import doctest
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import rbfcast
from harness import ROOT
from rbfcast.core.options import FitOptions, ReadOptions
from rbfcast_service.settings import Settings

FILES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PAGES = {path.relative_to(ROOT).as_posix(): path.read_text() for path in FILES}


def examples(language):
    """By page. The make commands are what runs these tests."""
    found = {name: re.findall(rf"```{language}\n(?!make )(.*?)```", text, re.DOTALL) for name, text in PAGES.items()}
    return {name: "".join(blocks) for name, blocks in found.items() if blocks}


@pytest.fixture
def address(service, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")
    return service.http.base_url.netloc.decode()


@pytest.mark.long(8)
@pytest.mark.parametrize("page", examples("sh"))
def test_shell_examples(page, address, rbfcast_command):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    strict = 'set -e; curl() { command curl -sS --fail-with-body "$@"; echo; }\n'
    script = strict + examples("sh")[page].replace("localhost:8000", address)
    path = f"{Path(rbfcast_command).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(["sh", "-c", script], capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r'"forecast":\[-?\d|step,timestamp,forecast', result.stdout)


@pytest.mark.parametrize("page", examples("python"))
def test_python_examples(page, address, capsys):
    exec(examples("python")[page].replace("localhost:8000", address), {})
    assert re.search(r"\d\.\d", capsys.readouterr().out)


def test_the_page_and_its_files_are_installed(service):
    files = re.findall(r'(?:src|href)="(static/[^"]+)"', service.http.get("/").text)
    assert len(files) >= 4
    assert all(service.http.get(f"/{name}").is_success for name in files)


def test_every_setting_and_option_is_documented():
    documented = re.findall(r"^\| `(RBFCAST_\w+)`", PAGES["docs/deployment.md"], re.MULTILINE)
    assert set(documented) == {f"RBFCAST_{name.upper()}" for name in Settings.model_fields}
    assert set(FitOptions.model_fields | ReadOptions.model_fields) <= set(
        re.findall(r"`(\w+)`", "".join(PAGES.values()))
    )


def anchors(path):
    """The ids that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.+)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in [*FILES, ROOT / "CHANGELOG.md", ROOT / "examples" / "README.md"]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / (target or page.name)
            assert path.exists(), (page, target)
            assert not anchor or anchor in anchors(path), (page, anchor)


@pytest.mark.parametrize("name", rbfcast.__all__)
def test_a_public_name_has_a_docstring_whose_examples_run(name):
    public = getattr(rbfcast, name)
    assert public.__doc__
    for example in doctest.DocTestFinder().find(public):
        assert not doctest.DocTestRunner().run(example).failed
