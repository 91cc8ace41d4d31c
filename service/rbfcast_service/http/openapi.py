"""The parts of the OpenAPI document that FastAPI cannot see, since the routes read those bodies themselves.

They are derived from the models that check the input, so a new option appears here by itself.
"""

import math
from itertools import accumulate
from typing import Any

from pydantic import BaseModel

from rbfcast.core.options import FitOptions, ReadOptions
from rbfcast.core.options.backtesting import BacktestOptions
from rbfcast_service.http.media_types import CSV, XLSX
from rbfcast_service.http.problems import MEDIA_TYPE
from rbfcast_service.http.scopes import scope_of_route
from rbfcast_service.schemas.backtests import BacktestRecord
from rbfcast_service.schemas.models import (
    FitControls,
    FutureData,
    JobControls,
    ModelRecord,
    PredictQuery,
    Problem,
    SeriesData,
)
from rbfcast_service.schemas.monitoring import ObservationData

Schema = dict[str, Any]
Responses = dict[int | str, Schema]

_MEANINGS = {
    400: "The form is malformed.",
    401: "The API key is missing or wrong.",
    403: "The key's scope is too narrow or, with no key set, the request came from elsewhere.",
    404: "There is no such model or backtest.",
    408: "The body stalled.",
    409: "The model or backtest is unfinished, failed or damaged.",
    413: "The body is too large.",
    422: "The input is refused, and nothing is stored.",
    503: "The database is unavailable, the queue is full, or the service is busy.",
}
_BINARY = {"type": "string", "format": "binary"}
_QUICK = {"method": "kmeans", "dimension": 2, "delay": 1, "centers": 10}


def _reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def problems(*statuses: int) -> Responses:
    """Return the descriptions of these error statuses, for a route's `responses`."""
    content = {MEDIA_TYPE: {"schema": _reference("Problem")}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


_LOCATION = {"Location": {"description": "Where to ask for it.", "schema": {"type": "string"}}}
REFIT_RESPONSES: Responses = {
    201: {"model": ModelRecord, "description": "The fit succeeded within `wait`.", "headers": _LOCATION},
    202: {"description": "The fit is accepted; `status` says where it stands.", "headers": _LOCATION},
}
FIT_RESPONSES = REFIT_RESPONSES | problems(400, 408, 413, 422)
_TABLE = {"content": {CSV: {"schema": {"type": "string"}}, XLSX: {"schema": _BINARY}}}
BACKTEST_POSTED: Responses = {
    201: {"model": BacktestRecord, "description": "It succeeded within `wait`.", "headers": _LOCATION, **_TABLE},
    202: {"description": "The backtest is accepted; `status` says where it stands.", "headers": _LOCATION},
    **problems(400, 404, 408, 409, 413),
}
BACKTEST_RESPONSES: Responses = {200: {"description": "The backtest.", **_TABLE}, **problems(404, 409)}
PREDICT_RESPONSES: Responses = {
    200: {"description": "The forecast.", **_TABLE},
    **problems(404, 409, 422),
}
FILE_RESPONSES: Responses = {
    200: {"description": "The model.", "content": {"application/octet-stream": {"schema": _BINARY}}},
    **problems(404, 409, 422),
}


def add_components(document: Schema) -> Schema:
    """Add the requests that the routes read themselves, with their components, and return the document.

    A client that is generated gets a class for each, by its name.
    """
    fit = _properties(FitControls, FitOptions, ReadOptions)
    file = {"file": _BINARY}
    backtest = _backtest_options()
    bodies = {
        "FitRequest": _object(_properties(SeriesData) | fit, "series"),
        "FitForm": _object(file | fit, "file"),
        "BacktestRequest": _object(_properties(SeriesData) | backtest, "series"),
        "BacktestForm": _object(file | backtest, "file"),
        "ObservationsRequest": _object(_properties(ObservationData), "series"),
        "ObservationsForm": _object(file, "file"),
        "PredictRequest": _object(_properties(PredictQuery, SeriesData, FutureData), "model"),
        "PredictForm": _object(_properties(PredictQuery) | file | {"future": _BINARY}, "model"),
        "Problem": {
            "type": "object",
            "properties": _properties(Problem),
            "required": ["title", "status", "code", "detail"],
        },
    }
    document["components"]["schemas"] |= bodies
    _describe_requests(document["paths"])
    for pattern, operations in document["paths"].items():
        for method, operation in operations.items():
            if operation.get("security") != []:
                operation["x-scope"] = scope_of_route(method.upper(), pattern)
    return document


def with_security(document: Schema) -> Schema:
    """Return the document of a service that needs a key, which gives /docs its Authorize button.

    The key is checked before routing, so FastAPI does not know of it.
    """
    scheme = {"type": "http", "scheme": "bearer", "description": "Each operation's `x-scope` is the scope it needs."}
    components = document["components"] | {"securitySchemes": {"key": scheme}}
    return document | {"components": components, "security": [{"key": []}]}


def _describe_requests(paths: Schema) -> None:
    """Add the parameters and bodies that the routes read themselves. Done with each route, it would delay the start."""
    requests = {
        ("/fit", "post"): _fit_request(),
        ("/preview", "post"): _preview_request(),
        ("/backtests", "post"): _backtest_request(),
        ("/models/{id}/observations", "post"): _observations_request(),
        ("/predict", "get"): _predict_query(),
        ("/predict", "post"): _predict_request(),
    }
    for (pattern, method), request in requests.items():
        operation = paths[pattern][method]
        if "parameters" in request:
            request["parameters"] = operation.get("parameters", []) + request["parameters"]
        operation |= request


def _fit_request() -> Schema:
    """Return the parameters and the body of `POST /fit`, with examples."""
    options = _properties(FitControls, FitOptions, ReadOptions)
    series = _waves(0, 200)
    examples = {
        "automatic": {
            "summary": "Let rbfcast choose everything",
            "value": {"name": "demo", "wait": 60, "horizon": 5, "series": series},
        },
        "chosen": {
            "summary": "Kohonen + OLS with a given embedding, on a series with a gap",
            "value": {
                "name": "gappy",
                "wait": 60,
                "method": "kohonen_ols",
                "dimension": 2,
                "delay": 1,
                "series": [*series[:50], None, *series[51:]],
            },
        },
        "plant": {
            "summary": "A level that follows a valve",
            "value": {"name": "plant", "wait": 60, "inputs": ["valve"], "series": _plant(series), **_QUICK},
        },
    }
    return _job_request("Fit", options, examples)


def _preview_request() -> Schema:
    """Return the parameters and the body of `POST /preview`."""
    fit = _fit_request()
    media_type = "application/octet-stream"
    return {
        "parameters": [
            parameter for parameter in fit["parameters"] if parameter["name"] in (*ReadOptions.model_fields, "horizon")
        ],
        "requestBody": {"required": True, "content": {media_type: fit["requestBody"]["content"][media_type]}},
    }


def _backtest_request() -> Schema:
    """Return the parameters and the body of `POST /backtests`, with an example."""
    value = {"wait": 60, "horizon": 5, "windows": 3, "level": [80], "series": _waves(0, 200), **_QUICK}
    examples = {"windows": {"summary": "Three windows of five steps", "value": value}}
    return _job_request("Backtest", _backtest_options(), examples)


def _backtest_options() -> dict[str, Schema]:
    options = _properties(JobControls, BacktestOptions, FitOptions, ReadOptions)
    options["name"] |= {"description": "Only a label: a backtest is asked for by its id."}
    return options


def _observations_request() -> Schema:
    """Return the body of a request that adds observations, with an example."""
    example = {"summary": "The next readings of the first example of /fit", "value": {"series": _waves(200, 3)}}
    return _data_request("Observations", {"readings": example})


def _job_request(name: str, options: dict[str, Schema], examples: Schema) -> Schema:
    return {"parameters": [_query_parameter(*option) for option in options.items()]} | _data_request(name, examples)


def _data_request(name: str, examples: Schema) -> Schema:
    content = {
        "application/json": {"schema": _reference(f"{name}Request"), "examples": examples},
        "multipart/form-data": {"schema": _reference(f"{name}Form")},
        "application/octet-stream": {"schema": _BINARY | {"description": "A data file, of this or any other type."}},
    }
    return {"requestBody": {"required": True, "content": content}}


def _predict_query() -> Schema:
    """Return the parameters of `GET /predict`."""
    fields = _properties(PredictQuery).items()
    return {"parameters": [_query_parameter(name, schema) | {"required": name == "model"} for name, schema in fields]}


def _predict_request() -> Schema:
    """Return the body of `POST /predict`, with examples."""
    example = {
        "summary": "New history for the model that the first example of /fit makes",
        "value": {"model": "demo", "horizon": 5, "level": [80], "series": _waves(300, 100)},
    }
    plan = {
        "summary": "What if the valve opens? For the model that the last example of /fit makes",
        "value": {"model": "plant", "horizon": 5, "level": [80], "future": {"valve": [0, 0.5, 1, 1, 1]}},
    }
    examples = {"history": example, "plan": plan}
    content = {
        "application/json": {"schema": _reference("PredictRequest"), "examples": examples},
        "multipart/form-data": {"schema": _reference("PredictForm")},
    }
    return {"requestBody": {"required": True, "content": content}}


def _properties(*models: type[BaseModel]) -> dict[str, Schema]:
    """Return the schemas of these models' fields, without null, defaults and titles.

    Whatever is not wanted is left out of a request, so no field is null. A generated client would send every default in
    the body, against what the query says.
    """
    properties: dict[str, Schema] = {}
    for model in models:
        for name, schema in model.model_json_schema()["properties"].items():
            kinds = [kind for kind in schema.get("anyOf", [schema]) if kind.get("type") != "null"]
            described = (kinds[0] if len(kinds) == 1 else {"anyOf": kinds}) | {
                "description": schema.get("description", "")
            }
            properties[name] = {key: value for key, value in described.items() if key not in ("default", "title")}
    return properties


def _object(properties: dict[str, Schema], required: str) -> Schema:
    return {"type": "object", "properties": properties, "required": [required], "additionalProperties": False}


def _query_parameter(name: str, schema: Schema) -> Schema:
    plain = {key: value for key, value in schema.items() if key != "description"}
    return {"name": name, "in": "query", "description": schema["description"], "schema": plain}


def _plant(valve: list[float]) -> dict[str, list[float]]:
    levels = accumulate(valve, lambda level, opening: round(0.8 * level + 0.2 * opening, 5))
    return {"level": list(levels), "valve": valve}


def _waves(start: int, length: int) -> list[float]:
    return [round(math.sin(0.3 * step) + 0.5 * math.sin(0.71 * step), 5) for step in range(start, start + length)]
