"""Heavy and stalled requests are held to budgets, and keep nobody else from being served."""

import asyncio
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from importlib.util import find_spec

import psutil
import pytest

from harness import PATIENCE, Process
from rbfcast_service.compute.memory_semaphore import MemorySemaphore
from rbfcast_service.compute.process import MODULES as COMPUTE_MODULES
from rbfcast_service.errors import BusyError
from rbfcast_service.jobs.child import MODULES as JOB_MODULES

MEGABYTE = 2**20
LONG_TABLE = {
    "params": {"model": "m", "horizon": 10_000, "level": list(range(50, 70))},
    "headers": {"Accept": "text/csv"},
}


@pytest.fixture(scope="module")
def server(rbfcast_command, tmp_path_factory, quick):
    settings = {
        "RBFCAST_COMPUTE_BYTES": str(220 * MEGABYTE),
        "RBFCAST_MAX_BODY_BYTES": str(8 * MEGABYTE),
        "RBFCAST_TRANSFER_BYTES": str(12 * MEGABYTE),
        "RBFCAST_TRANSFER_TIMEOUT": "2",
    }
    with closing(Process([rbfcast_command, "serve"], tmp_path_factory.mktemp("admission"), settings)) as process:
        process.ready().fit(quick | {"name": "m"})
        yield process
        assert "Traceback" not in process.log


@contextmanager
def connection(server, sent):
    with socket.socket() as raw:
        raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        raw.settimeout(PATIENCE)
        raw.connect(("127.0.0.1", server.http.base_url.port))
        raw.sendall(sent)
        yield raw


def upload_head(length):
    return b"POST /fit HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % length


def until_closed(raw):
    with raw.makefile("rb") as stream:
        return stream.read()


def test_bodies_share_a_budget_and_a_trickling_upload_gives_up_its_part(server, quick, until):
    def send_more(size):
        with suppress(OSError):
            raw.sendall(b"1" * size)

    def refusal():
        send_more(20_000)
        response = server.http.post("/fit?horizon=0", content=b"1" * 6 * MEGABYTE)
        return response if response.status_code != 422 else None

    with connection(server, upload_head(8 * MEGABYTE) + b"1" * 6 * MEGABYTE) as raw:
        response = until(refusal)
        assert (response.status_code, response.json()["code"]) == (503, "server_busy")
        assert response.headers["Retry-After"]
        assert server.http.post("/fit", json=quick).status_code == 202
        until(lambda: send_more(1) or "POST /fit 408" in server.log)
    assert refusal() is None


def test_a_stalled_request_is_closed(server):
    with (
        connection(server, b"") as silent,
        connection(server, b"GET /health HTTP/1.1\r\n\r\nGET /health HTTP/1.1\r\nX-") as in_headers,
        connection(server, upload_head(100) + b"1\n") as in_body,
    ):
        assert until_closed(silent) == b""
        assert until_closed(in_headers).count(b"HTTP/1.1") == 1
        assert b'"code":"request_timeout"' in until_closed(in_body)


def test_endless_headers_are_cut_off(server):
    with connection(server, b"GET /health HTTP/1.1\r\nX-Long: ") as raw, pytest.raises(ConnectionError):
        raw.sendall(b"x" * 50 * MEGABYTE)


def test_an_answer_that_nobody_reads_is_dropped(server, until):
    query = "&".join(f"level={level}" for level in range(50, 70))
    request = f"GET /predict?model=m&horizon=10000&{query} HTTP/1.1\r\nX-Request-ID: unread\r\n\r\n"
    with connection(server, request.encode()) as raw:
        until(lambda: "request=unread" in server.log)
        head, _, body = until_closed(raw).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200")
    assert not body.endswith(b"}")


def test_work_beyond_the_budget_is_refused_and_work_beyond_its_estimate_is_done(server):
    before = server.sql("SELECT id FROM models")
    response = server.http.post("/fit", content=b"1\n2\n" * 2_000_000)
    assert (response.status_code, response.json()["code"]) == (422, "request_too_costly")
    assert server.sql("SELECT id FROM models") == before
    # The estimate goes by a file's beginning, where this one has few rows for its bytes.
    table = b"1.000000000000000000000000001\n" * 3000 + b"1\n2\n" * 225_000
    model = server.http.post("/fit", content=table).raise_for_status().json()
    assert model["input"]["points"] == 453_000
    server.http.delete(f"/models/{model['id']}")


def test_light_requests_pass_heavy_ones_and_a_helpers_death_costs_no_answer(server, quick, until):
    def at_work():
        return [one for one in server.compute_processes() if one.status() == psutil.STATUS_RUNNING]

    with ThreadPoolExecutor() as threads:
        heavy = threads.submit(server.http.get, "/predict", **LONG_TABLE)
        helper = until(at_work)[0]
        helper.suspend()
        assert server.http.get("/health").is_success
        assert server.http.post("/predict", json={"model": "m", "series": quick["series"]}).is_success
        assert not heavy.done()
        helper.kill()
        assert len(heavy.result().text.splitlines()) == 10_001


@pytest.mark.skipif(sys.platform != "linux", reason="reads the memory map")
def test_the_api_itself_loads_no_numerics(server):
    server.predict("m")
    loaded = " ".join(region.path for region in psutil.Process(server.popen.pid).memory_maps())
    assert "pydantic_core" in loaded
    assert [name for name in ("numpy", "llvmlite", "pandas", "scipy/", "psycopg") if name in loaded] == []


@pytest.mark.skipif(sys.platform != "linux", reason="has no fork server")
def test_the_fork_server_has_the_library_and_leaves_out_what_no_fit_uses(server):
    children = psutil.Process(server.popen.pid).children()
    assert sorted("forkserver" in " ".join(child.cmdline()) for child in children) == [False, True]
    deferred = (
        "import gc, sys, numpy, rbfcast_service.compute.preload\n"
        "print('numpy.f2py.rules' in sys.modules, 'numpy.testing._private' in sys.modules, gc.isenabled())\n"
        "assert 'rbfcast.forecasting.persistence.files' in sys.modules\n"
        "numpy.testing.assert_equal(1, 1)"
    )
    assert subprocess.check_output([sys.executable, "-c", deferred], text=True) == "False False True\n"
    assert all(map(find_spec, (*JOB_MODULES, *COMPUTE_MODULES)))  # The fork server would skip a wrong name.


def test_a_lane_admits_in_order_within_its_capacity_and_gives_up():
    async def run():
        lane, order = MemorySemaphore(places=3, capacity=10, patience=PATIENCE), []

        async def take(size):
            async with lane.turn(size):
                order.append(size)
                await asyncio.sleep(0)
                order.append(-size)

        await asyncio.gather(*map(take, (6, 10, 1, 2)))
        narrow = MemorySemaphore(places=1, capacity=10, patience=0.01)
        async with narrow.turn(1):
            with pytest.raises(BusyError):
                async with narrow.turn(1):
                    pass
        return order

    assert asyncio.run(run()) == [6, -6, 10, -10, 1, 2, -1, -2]


def test_slow_work_gives_up_its_place_once_and_keeps_its_memory():
    async def run():
        lane = MemorySemaphore(places=1, capacity=10, patience=0.2)
        async with lane.turn(6, place_seconds=0):
            async with lane.turn(4):
                pass
            with pytest.raises(BusyError):
                await lane.turn(5).__aenter__()
        async with lane.turn(1):
            with pytest.raises(BusyError):
                await lane.turn(1).__aenter__()

    asyncio.run(run())
