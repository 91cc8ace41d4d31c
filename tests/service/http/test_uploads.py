"""A look at a table before its fit, the choices that settle a doubt, and taking a request back."""

import io
import socket
import uuid
import zipfile

import pandas as pd
import pytest

from rbfcast import InputError
from rbfcast.core.options import Limits, ReadOptions
from rbfcast.reading.reader import read_file


def looked(service, data, **options):
    return service.http.post("/preview", content=data, params=options)


def roles(preview):
    return {column["reference"]: column["role"] for column in preview["columns"]}


def test_a_preview_has_the_roles_and_the_ends_of_the_table_and_stores_nothing(service):
    rows = [f"2024-01-{day:02},{day * 7 % 5 if day < 26 else ''},{day * 3 % 7},{'x' * 99}" for day in range(1, 31)]
    before = service.sql("SELECT count(*) FROM models")
    preview = looked(service, "\n".join(["date,level,valve,note", *rows])).raise_for_status().json()
    assert roles(preview) == {"date": "time", "level": "target", "valve": "input", "note": None}
    assert (preview["rows"], preview["shown"], preview["question"]) == (30, [0, 1, 2, 3, 4, 27, 28, 29], None)
    assert preview["columns"][1]["cells"] == ["2", "4", "1", "3", "0", "", "", ""]
    assert preview["columns"][3]["cells"][0] == "x" * 79 + "…"
    assert service.sql("SELECT count(*) FROM models") == before


def test_a_doubt_comes_with_the_table_and_options_settle_it(service):
    data = "a,a,b\n" + "".join(f"{n * 7 % 5},{n * 3 % 7},{n * 5 % 11}\n" for n in range(30))
    preview = looked(service, data).json()
    assert (roles(preview), preview["question"]["code"]) == ({"1": None, "2": None, "b": None}, "ambiguous_column")
    assert roles(looked(service, data, column=2, covariates="b").json()) == {"1": None, "2": "target", "b": "covariate"}


def test_a_long_table_has_an_id_and_the_roles_of_one_of_its_series(service):
    data = "unique_id,ds,sales\n" + "".join(f"{shop},{day},{day * 7 % 5}\n" for shop in "abc" for day in range(30))
    assert roles(looked(service, data).json()) == {"unique_id": "id", "ds": "time", "sales": "target"}


def test_a_preview_asks_for_all_id_columns_and_takes_none_for_a_planned_input(service):
    keys = [f"{store},{item}" for store in ("north", "south") for item in ("tea", "jam")]
    rows = [f"{key},2024-01-{day:02},{day * 7 % 5 if day < 26 else ''}" for key in keys for day in range(1, 31)]
    data = "\n".join(["store,item,day,sold", *rows])
    preview = looked(service, data).json()
    assert roles(preview) == {"store": None, "item": None, "day": "time", "sold": None}
    assert preview["question"]["choices"] == [{"id_column": [1, 2], "name": "Forecast all 4 series"}]
    assert [*roles(looked(service, data, id_column=[1, 2]).json()).values()] == ["id", "id", "time", "target"]


def test_a_preview_is_bounded_and_shows_typed_and_unfolded_tables(service):
    wide = pd.DataFrame({f"c{n}": [(n + row * row) % 13 for row in range(200)] for n in range(120)})
    preview = looked(service, wide.set_index(pd.date_range("2024", periods=200)).to_parquet()).json()
    assert (len(preview["columns"]), preview["more_columns"]) == (100, 21)
    assert preview["columns"][0]["cells"][0] == "2024-01-01"
    quarters = "year,Q1,Q2,Q3,Q4\n" + "".join(f"{year},{year % 7},5,{year % 3},9\n" for year in range(2000, 2012))
    preview = looked(service, quarters).json()
    assert (preview["unfolded"], preview["rows"], [*roles(preview).values()]) == (True, 48, ["time", "target"])


@pytest.mark.parametrize("sent", [{"content": b""}, {"content": b"%PDF-1.4"}, {"files": {"file": b"1\n2\n"}}])
def test_what_is_no_table_is_refused(service, sent):
    assert service.http.post("/preview", **sent).status_code == 422


def workbook():
    with pd.ExcelWriter(file := io.BytesIO()) as writer:
        for name in ("north", "south"):
            pd.DataFrame({"y": [n * 7 % 11 for n in range(40)]}).to_excel(writer, sheet_name=name, index=False)
    return file.getvalue()


def archive():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as packed:
        for name in ("a.csv", "b.csv"):
            packed.writestr(name, "1\n5\n2\n8\n")
    return file.getvalue()


def lines(header, row, count=12):
    return lambda: "\n".join([*header, *map(row, range(1, count + 1))]).encode()


@pytest.mark.parametrize(
    ("made", "code", "names"),
    [
        (workbook, "ambiguous_sheet", ["north", "south"]),
        (archive, "ambiguous_sheet", ["a.csv", "b.csv"]),
        (
            lines(["name\ty"], lambda n: f"k\t{n * 7 % 5 + 1},{n * 37 % 900 + 100}"),
            "ambiguous_number",
            ["Decimal comma: 3.137", "Thousands: 3137"],
        ),
        (
            lines([], lambda n: f"{n * 7 % 5 + 1},{n * 37 % 90 + 10}", 8),
            "ambiguous_number",
            ["Decimal comma: 3.47", "Two columns"],
        ),
        (
            lines(["date,y"], lambda n: f"01/{n:02}/2024,{n * 7 % 5}"),
            "ambiguous_dates",
            ["Day first: 2024-02-01", "Month first: 2024-01-02"],
        ),
        (
            lines(["sown,reaped,y"], lambda n: f"2024-01-{n:02},2025-{n:02}-01,{n * 7 % 5}"),
            "ambiguous_time_column",
            ["sown", "reaped"],
        ),
    ],
)
def test_each_choice_is_an_option_that_settles_its_question(made, code, names):
    def refusal(**options):
        try:
            read_file(made(), ReadOptions(**options), Limits())
        except InputError as error:
            return error
        return None

    asked = refusal()
    assert (asked.code, [choice.pop("name") for choice in asked.choices]) == (code, names)
    for options in asked.choices:
        assert (after := refusal(**options)) is None or after.code == "ambiguous_column"


def test_a_request_is_withdrawn_by_its_key_before_or_after_it_arrives(service, tiny):
    early, late = ({"Idempotency-Key": f"a/{uuid.uuid4()}"} for _ in range(2))
    model = service.http.post("/fit", json=tiny, headers=late).json()["id"]
    for headers in (early, late, late):
        assert service.http.delete(f"/requests/{headers['Idempotency-Key'].replace('/', '%2F')}").status_code == 204
    assert service.http.get(f"/models/{model}").status_code == 404
    assert service.http.post("/fit", json=tiny, headers=early).json()["code"] == "request_withdrawn"


def test_a_caller_who_leaves_while_the_data_is_read_leaves_no_fit(service, until):
    def abandoned():
        return [line for line in service.http.get("/metrics").text.splitlines() if "/fit" in line and '"400"' in line]

    name, body, before = uuid.uuid4().hex, b"1\n5\n2\n8\n" * 20_000, abandoned()
    with socket.create_connection((service.http.base_url.host, service.http.base_url.port)) as connection:
        head = f"POST /fit?name={name} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body)
    until(lambda: abandoned() != before or service.http.get(f"/models/{name}").is_success)
    assert service.http.get(f"/models/{name}").status_code == 404
