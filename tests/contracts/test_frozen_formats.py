"""What a release stored must open, whole, in every later one. Never change what `freeze_format.py` wrote.

Each source is opened once and asked what its release was asked. An answer may gain fields, and messages may change.
"""

import lzma
import math
import tarfile

import psycopg
import pytest

from format_replay import Library, read_steps, replay_requests
from harness import FORMATS, Database, launcher
from rbfcast.forecasting.persistence import format_2

FOLDERS = sorted(folder for folder in FORMATS.iterdir() if folder.name != "1")
SOURCES = [(folder, source) for folder in FOLDERS for source in ("joblib", "sqlite", "postgresql", "backup")]

WORDING = {"message", "detail"}
# The fields that depend on how a series is forecast: numbers, and judgments that may come and go with them.
ESTIMATES = {"forecast", "lower", "upper", "lower_80", "upper_80", "expected"}
JUDGMENTS = {"report", "warnings", "scores", "anomalies", "stale", "set_aside", "overall", "by_lead", "periods"}
JUDGMENTS |= {"fingerprint"}  # That of a panel's refit hashes its forecasts too.
# Scores that were stored with a feed stay as they are. Any others come from today's detector.
SUBJECTS_WITH_FEEDS = {"sensor", "stale", "shops"}


def differences(actual, expected, path, with_estimates):
    """Yield a line for each part of the expected answer that the actual one lacks or has otherwise."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            if key in WORDING or (key in JUDGMENTS and not with_estimates):
                continue
            if key not in actual:
                yield f"{path}.{key} is missing"
            elif key in ESTIMATES and not with_estimates:
                yield from differences(are_finite(actual[key]), are_finite(value), f"{path}.{key} finite", False)
            else:
                yield from differences(actual[key], value, f"{path}.{key}", with_estimates)
    elif isinstance(expected, list) and isinstance(actual, list | tuple) and len(actual) == len(expected):
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            yield from differences(*pair, f"{path}[{index}]", with_estimates)
    elif not is_close(actual, expected, 1e-3 if ".score" in path else 1e-6):
        yield f"{path} is {actual!r:.200}, and was {expected!r:.200}"


def is_close(actual, expected, tolerance):
    """Other processors round differently. Large weights amplify that, and so do scores, which rate tiny errors."""
    if isinstance(expected, float) and isinstance(actual, int | float):
        return math.isclose(actual, expected, rel_tol=1e-5, abs_tol=tolerance)
    return actual == expected


def are_finite(values):
    return [value is not None and math.isfinite(value) for value in values]


def replay_files(folder, scratch):
    with tarfile.open(folder / "models.tar.xz") as archive:
        for member in archive:
            (scratch / member.name).write_bytes(archive.extractfile(member).read())
    library = Library(scratch)
    return [(step, library.ask(step["subject"], **step["call"])) for step in read_steps(folder / "library.json.xz")]


def replay_database(folder, source, scratch, command, cluster):
    def unpacked(name):
        return lzma.decompress((folder / f"{name}.xz").read_bytes())

    database = Database(scratch, cluster)
    with launcher(command, scratch) as launch:
        if source == "postgresql":
            with psycopg.connect(database.url) as connection:
                connection.execute(unpacked("postgresql.sql"))
        elif source == "sqlite":
            database.file.parent.mkdir()
            database.file.write_bytes(unpacked("rbfcast.sqlite"))
        else:
            (scratch / "backup").write_bytes(unpacked("rbfcast.backup"))
            restore = launch("restore", scratch / "backup")
            assert restore.popen.wait() == 0, restore.log
        server = launch("serve", database_url=database.url).ready()
        steps = read_steps(folder / ("postgresql.json.xz" if cluster else "sqlite.json.xz"))
        answers = replay_requests(server, steps)
        assert "Traceback" not in server.log
        return answers


@pytest.fixture(scope="module", params=SOURCES, ids=lambda source: f"{source[0].name}-{source[1]}")
def replayed(request, rbfcast_command, tmp_path_factory):
    """Each recorded step, with today's answer."""
    folder, source = request.param
    scratch = tmp_path_factory.mktemp(source)
    if source == "joblib":
        return replay_files(folder, scratch)
    cluster = request.getfixturevalue("cluster") if source == "postgresql" else None
    return replay_database(folder, source, scratch, rbfcast_command, cluster)


def without_known_fault(answer):
    """Release 0.2 dated a panel's series with its own networks three days late after that series' second batch.

    It also rejected three good readings of that series, and so expected 53.5 of the next, which was 63.85.
    """
    for item in answer.get("body", answer).get("items", []) if isinstance(answer, dict) else []:
        if item["id"] == "chaotic" and item.get("timestamps", [None])[0] == "2024-06-18":
            item["timestamps"] = ["2024-06-15", "2024-06-16", "2024-06-17", "2024-06-18"]
        if item["id"] == "chaotic" and item.get("expected") == [pytest.approx(53.527, abs=1e-3)]:
            item["expected"] = [63.856729]
        if item["id"] == "chaotic" and item.get("anomalies") and item["anomalies"][0]["timestamp"] == "2024-06-14":
            item["anomalies"][0]["timestamp"] = "2024-06-11"
    return answer


def without_scores(answer):
    """Return the answer with no events, and with its scores reduced to their number or, in an update, their gaps."""
    if isinstance(answer, list):
        return [without_scores(part) for part in answer]
    if not isinstance(answer, dict):
        return answer
    rest = {key: without_scores(part) for key, part in answer.items() if key != "anomalies"}
    if "scores" in answer:
        rest["scores"] = are_finite(answer["scores"]) if "positions" in answer else len(answer["scores"] or ())
    return rest


def assert_answers_match(replayed, values, *, with_estimates, ignored=()):
    chosen = [(step, answer) for step, answer in replayed if step["values"] == values]
    assert chosen
    lines = []
    for step, answer in chosen:
        asked = step["call"]["call"] if "call" in step else "{method} {url}".format_map(step["request"])
        expected = without_known_fault(step["answer"])
        if not (step["subject"] in SUBJECTS_WITH_FEEDS and asked.endswith("anomalies")):
            answer, expected = without_scores(answer), without_scores(expected)
        found = differences(answer, expected, "answer", with_estimates)
        found = [line for line in found if not any(f".{field}" in line.split()[0] for field in ignored)]
        lines += [f"{step['subject']}, {asked}: {line}" for line in found[:3]]
    assert not lines, "\n".join(lines)


def test_stored_models_feeds_and_backtests_answer_as_they_did(replayed):
    """That includes a panel's items, and its series with networks of their own."""
    assert_answers_match(replayed, "stored", with_estimates=True)


def test_panels_keep_their_ids_options_series_and_readings(replayed):
    assert_answers_match(replayed, "pooled", with_estimates=False)


def test_queued_jobs_and_refits_succeed_on_the_stored_data_and_options(replayed):
    assert_answers_match(replayed, "new", with_estimates=False)


def test_dates_that_release_0_2_moved_on_twice_are_put_back():
    def calendar(last):
        return {"kind": "calendar", "unit": "month", "step": 1, "last": last}

    model = {"history": {"calendar": calendar(600)}, "journal": {"calendar": calendar(603) | {"offset": 0}}}
    assert format_2._with_true_dates(model)["journal"]["calendar"] == calendar(600) | {"offset": 0}
