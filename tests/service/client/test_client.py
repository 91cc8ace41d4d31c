"""The Python client and the command line, against a real server."""

import io
import os
import pickle
import pty
import socket
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest

import rbfcast
from rbfcast_service.cli import app
from rbfcast_service.client import Client, RemoteModel, ServerError
from rbfcast_service.schemas.models import ModelRecord

NOISE = np.random.default_rng(0).normal(0, 0.3, 96)
SERIES = pd.Series(
    10 + 3 * np.sin(np.arange(96) * np.pi / 6) + NOISE, pd.date_range("2010-01-01", periods=96, freq="MS"), name="flow"
)
SERIES.iloc[40] = np.nan
QUICK = ["--method", "kmeans", "--dimension", "2", "--delay", "1", "--centers", "4", "--no-refine"]


@pytest.fixture
def client(service):
    with Client(str(service.http.base_url), patience=0) as made:
        yield made


@pytest.fixture
def file(tmp_path):
    SERIES.to_csv(tmp_path / "flow.csv")
    return tmp_path / "flow.csv"


@pytest.fixture
def run(rbfcast_command, tmp_path):
    def command(*arguments, **more):
        return subprocess.run(
            [rbfcast_command, *map(str, arguments)], capture_output=True, text=True, cwd=tmp_path, **more
        )

    return command


@pytest.mark.long(14)
def test_the_library_the_api_the_client_and_the_command_line_agree(service, client, file, run, tmp_path):
    local = rbfcast.fit(SERIES, horizon=12)
    expected = local.predict(level=80)
    uploaded = service.http.post("/fit?horizon=12&wait=60", files={"file": file.read_bytes()}).json()
    assert service.predict(uploaded["id"], level=80) == {"model": uploaded["id"], **expected.to_dict()}
    remote = client.fit(io.BytesIO(file.read_bytes()), horizon=12)
    assert remote.predict(level=80).to_dict() == expected.to_dict()
    pd.testing.assert_frame_equal(remote.predict(level=80).to_frame(), expected.to_frame())
    assert remote.predict(level=80).plot().to_json() == expected.plot().to_json()
    for history in (SERIES[30:90], SERIES[30:90].tolist(), file):
        assert remote.predict(3, series=history).to_dict() == local.predict(3, series=history).to_dict()
    drawn = local.predict(level=80, paths=3)
    assert service.predict(uploaded["id"], level=80, paths=3) == {"model": uploaded["id"], **drawn.to_dict()}
    assert remote.predict(level=80, paths=3).to_dict() == drawn.to_dict()
    remote.save(tmp_path / "model.joblib")
    assert rbfcast.load(tmp_path / "model.joblib").predict(level=80).to_dict() == expected.to_dict()
    for where in ([], ["--server", service.http.base_url]):
        assert run("forecast", file, "--horizon", 12, "--level", 80, "--paths", 3, *where).stdout == drawn.to_csv()


def test_the_client_takes_each_kind_of_source(client, file):
    options = {"method": "kmeans", "dimension": 2, "delay": 1, "centers": 4, "refine": False, "horizon": 12}
    expected = rbfcast.fit(SERIES, **options).predict(level=80).to_dict()
    for source in (SERIES, file, SERIES.to_frame(), io.BytesIO(file.read_bytes())):
        assert client.fit(source, **options).predict(level=80).to_dict() == expected


def test_forecasts_and_models_read_well_and_keep_names_as_text():
    model = rbfcast.fit(SERIES.rename("<b>flow</b>"), horizon=3, season=12)
    forecast = model.predict(level=80)
    assert "95 values from the column '<b>flow</b>', 2010-01-01 to 2017-12-01" in repr(model)
    assert "repeats every year" in repr(model)
    assert "&lt;b&gt;flow" in model._repr_html_()
    assert forecast.plot().layout.yaxis.title.text == "&lt;b&gt;flow&lt;/b&gt;"
    assert list(forecast.to_frame().columns) == ["step", "forecast", "lower_80", "upper_80"]
    assert "2018-03-01" in repr(forecast)
    assert pickle.loads(pickle.dumps(forecast)).to_dict() == forecast.to_dict()


def test_the_client_reports_progress_lists_and_deletes(client, slow):
    fractions = []
    model = client.fit(**slow, name="a/b ?#", progress=lambda fraction, _: fractions.append(fraction))
    assert fractions == sorted(fractions) != []
    listed = next(client.models())
    assert client.model("a/b ?#").id == listed.id == model.id
    assert (listed.report, listed.summary()) == (model.report, model.summary())
    model.delete()
    with pytest.raises(ServerError, match=model.id) as caught:
        model.predict()
    assert (caught.value.status, caught.value.code) == (404, "model_not_found")


def test_the_client_raises_the_servers_reason(client):
    with pytest.raises(rbfcast.InputError, match="could each be the values") as caught:
        client.fit(b"a,b\n5,1\n2,9\n7,4\n")
    assert [choice["name"] for choice in caught.value.choices] == ["a", "b"]


def test_a_fit_whose_answer_was_lost_is_retried_and_stored_once(service, tiny):
    def relay(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)

    def proxy(listener):
        for attempt in range(2):
            near, _ = listener.accept()
            with near, socket.create_connection((service.http.base_url.host, service.http.base_url.port)) as far:
                threading.Thread(target=relay, args=(near, far), daemon=True).start()
                if attempt:
                    relay(far, near)
                else:  # the server has answered, and the client never hears
                    far.recv(1)
                    near.shutdown(socket.SHUT_RDWR)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=proxy, args=(listener,), daemon=True).start()
        with Client(f"127.0.0.1:{listener.getsockname()[1]}") as client:
            model = client.fit(**tiny, name="retried")
            assert [one.id for one in client.models() if one.record.name == "retried"] == [model.id]


def test_the_command_pipes_summarizes_and_plots(file, run, tmp_path):
    result = run("forecast", "-", "--horizon", 500, "--plot", "chart.html", *QUICK, input=file.read_text())
    assert len(pd.read_csv(io.StringIO(result.stdout))) == 500
    assert [line.split()[0] for line in result.stderr.splitlines()][:6] == [
        "Read",
        "Repaired",
        "Chose",
        "Backtest",
        "Trust",
        "Warning",
    ]
    chart = (tmp_path / "chart.html").read_text()
    assert "trust ends" in chart
    assert "<script src" not in chart
    assert len(chart) > 1_000_000  # plotly.js is inside


def test_on_a_terminal_it_shows_progress_and_output_takes_the_table(rbfcast_command, file, tmp_path):
    ours, theirs = pty.openpty()
    command = [rbfcast_command, "forecast", file, "--output", tmp_path / "out.csv", *QUICK]
    with subprocess.Popen(
        command, stderr=theirs, stdout=subprocess.PIPE, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError), os.fdopen(ours, "rb", 0) as terminal:
            while data := terminal.read(4096):
                shown += data
        assert process.stdout.read() == b""
    assert b"%" in shown.partition(b"Read ")[0]
    assert (tmp_path / "out.csv").read_text().startswith("step,timestamp,forecast,warnings\n1,2018-01-01,")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["forecast", "absent.csv"], "cannot read the file 'absent.csv'"),
        (["forecast", "flow.csv", "--horizon", "soon"], "horizon is 'soon'"),
        (["forecast", "flow.csv", "--horizn", "3"], "--horizon"),
        (["forecast", "flow.csv", "--output", "./flow.csv"], "would be overwritten"),
        (["forecast", "flow.csv", "--plot", "no/chart.html"], "folder that exists"),
        (["forecast", "absent.csv", "--plot", "chart.docx"], "end the name in .png, .svg, .pdf or .html"),
        (["forecast"], "FILE"),
    ],
)
def test_an_error_is_one_line_and_a_failure(file, run, arguments, words):
    result = run(*arguments)
    assert (result.returncode > 0, result.stdout, result.stderr.count("\n")) == (True, "", 1)
    assert words in result.stderr


def test_models_are_listed_shown_and_deleted(service, tiny, run):
    model, server = service.fit(tiny | {"name": "shown \u009b2J"}), ["--server", service.http.base_url]
    assert run("models", *server).stdout.splitlines()[1].split()[::7] == [model["id"], "\\x9b2J"]
    assert "Kohonen + OLS network" in run("models", "show", model["id"], *server).stdout
    assert run("models", *server, "delete", model["id"]).returncode == 0
    assert service.http.get(f"/models/{model['id']}").status_code == 404


def test_a_frame_keeps_its_zone_and_its_column_through_the_client(client):
    hours = pd.date_range("2021-10-27", periods=106, freq="h", tz="Europe/Berlin")  # summer time ends after 96
    frame = pd.DataFrame({"time": hours[:96], "y": NOISE, "load": SERIES.to_numpy()})
    options = {"column": "load", "method": "kmeans", "dimension": 2, "delay": 1, "centers": 4, "refine": False}
    local, remote = rbfcast.fit(frame, **options), client.fit(frame, **options)
    assert remote.input == local.input
    assert remote.predict(10).timestamps == [time.isoformat() for time in hours[96:]]
    for history in (frame[::-1], frame.set_index("time")["load"], frame[["load", "y"]]):
        ours, theirs = (model.predict(10, series=history) for model in (local, remote))
        assert (theirs.plot().to_json(), set(theirs.warnings)) == (ours.plot().to_json(), set(ours.warnings))


def test_a_damaged_record_is_listed(service, tiny, monkeypatch, capsys):
    record = ModelRecord.model_validate(service.fit(tiny) | {"status": "failed", "options": {}, "report": None})
    monkeypatch.setattr(Client, "models", lambda client, **filters: iter([RemoteModel(client, record)]))
    app(["models"], standalone_mode=False)
    assert capsys.readouterr().out.splitlines()[1].split()[3:5] == ["failed", "-"]


@pytest.fixture
def proxied_requests(monkeypatch):
    """The URLs that reach a proxy which the environment names. It passes nothing on."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.path)
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        for name in list(os.environ):
            if name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        for name in ("HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.server_port}")
        yield seen
        proxy.shutdown()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LOCALHOST", "127.1", "0.0.0.0"])
def test_a_request_to_this_machine_passes_no_proxy(service, proxied_requests, host):
    with Client(f"{host}:{service.http.base_url.port}", "sesame", patience=0) as client:
        assert "version" in client.request("GET", "/health", headers={"Host": "localhost"}).text
    assert proxied_requests == []


def test_a_request_to_another_machine_takes_the_environments_proxy(proxied_requests):
    with Client("localhost.example", patience=0) as client:
        client.request("GET", "/health")
    assert proxied_requests == ["http://localhost.example/health"]
