"""The parts of the OpenAPI document that FastAPI cannot see, since the routes read those bodies themselves.

They are derived from the models that check the input, so a new option appears here by itself.
"""

import math
from itertools import accumulate
from typing import Any

from pydantic import BaseModel

from rbfcast.options import FitOptions, ReadOptions
from rbfcast.options.backtesting import BacktestOptions
from rbfcast_service.api.problems import MEDIA_TYPE
from rbfcast_service.backtest_schemas import BacktestRecord
from rbfcast_service.live_schemas import ObservationData
from rbfcast_service.schemas import FitControls, FutureData, ModelRecord, PredictQuery, Problem, SeriesData

Schema = dict[str, Any]
Responses = dict[int | str, Schema]

_MEANINGS = {
    400: "The form is malformed.",
    401: "The API key is missing or wrong.",
    403: "With no key set, the request came by a foreign host name or from another site's page.",
    404: "There is no such model or backtest.",
    408: "The body stalled.",
    409: "The model or backtest is unfinished, failed or damaged.",
    413: "The body is too large.",
    422: "The input is refused, and nothing is stored.",
    503: "The database is unavailable, the queue is full, or the service is busy.",
}
_BINARY = {"type": "string", "format": "binary"}
_QUICK = {"method": "kmeans", "dimension": 2, "delay": 1, "centers": 10}


def problems(*statuses: int) -> Responses:
    content = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


_LOCATION = {"Location": {"description": "Where to ask for it.", "schema": {"type": "string"}}}
REFIT_RESPONSES: Responses = {
    201: {"model": ModelRecord, "description": "The fit succeeded within `wait`.", "headers": _LOCATION},
    202: {"description": "The fit is accepted; `status` says where it stands.", "headers": _LOCATION},
}
FIT_RESPONSES = REFIT_RESPONSES | problems(400, 408, 413, 422)
_TABLE = {"content": {"text/csv": {"schema": {"type": "string"}}}}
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


def describe_key(document: Schema) -> None:
    """Gives /docs its Authorize button. The key is checked before routing, so FastAPI does not know of it."""
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}]


def fit_request() -> Schema:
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
    return _job_request(options, examples)


def backtest_request() -> Schema:
    value = {"wait": 60, "horizon": 5, "windows": 3, "level": [80], "series": _waves(0, 200), **_QUICK}
    options = _properties(FitControls, BacktestOptions, FitOptions, ReadOptions)
    options["name"] = options["name"] | {"description": "Only a label: a backtest is asked for by its id."}
    return _job_request(options, {"windows": {"summary": "Three windows of five steps", "value": value}})


def _job_request(options: dict[str, Schema], examples: Schema) -> Schema:
    parameters = [_query_parameter(name, schema) for name, schema in options.items()]
    return {"parameters": parameters} | _data_request(_properties(SeriesData) | options, examples, _waves(0, 200))


def observations_request() -> Schema:
    example = {"summary": "The next readings of the first example of /fit", "value": {"series": _waves(200, 3)}}
    return _data_request(_properties(ObservationData), {"readings": example}, _waves(203, 3))


def _data_request(fields: dict[str, Schema], examples: Schema, column: list[float]) -> Schema:
    table = "".join(f"{value}\n" for value in ["x", *column])
    return {
        "requestBody": {
            "required": True,
            "content": {
                "application/json": {
                    "schema": _object(fields, required="series"),
                    "examples": examples,
                },
                "multipart/form-data": {"schema": _object({"file": _BINARY}, required="file")},
                "text/csv": {"schema": {"type": "string"}, "examples": {"column": {"value": table}}},
                "application/octet-stream": {"schema": _BINARY},
            },
        },
    }


def predict_query() -> Schema:
    fields = _properties(PredictQuery).items()
    return {"parameters": [_query_parameter(name, schema) | {"required": name == "model"} for name, schema in fields]}


def predict_request() -> Schema:
    example = {
        "summary": "New history for the model that the first example of /fit makes",
        "value": {"model": "demo", "horizon": 5, "level": [80], "series": _waves(300, 100)},
    }
    plan = {
        "summary": "What if the valve opens? For the model that the last example of /fit makes",
        "value": {"model": "plant", "horizon": 5, "level": [80], "future": {"valve": [0, 0.5, 1, 1, 1]}},
    }
    schema = _object(_properties(PredictQuery, SeriesData, FutureData), required="model")
    content = {"application/json": {"schema": schema, "examples": {"history": example, "plan": plan}}}
    return {"requestBody": {"required": True, "content": content}}


def _properties(*models: type[BaseModel]) -> dict[str, Schema]:
    properties: dict[str, Schema] = {}
    for model in models:
        properties |= model.model_json_schema()["properties"]
    return properties


def _object(properties: dict[str, Schema], required: str) -> Schema:
    return {"type": "object", "properties": properties, "required": [required], "additionalProperties": False}


def _query_parameter(name: str, schema: Schema) -> Schema:
    # A query cannot say null. And /docs would send every default, against the body's own values.
    kinds = [kind for kind in schema.get("anyOf", [schema]) if kind.get("type") != "null"]
    plain = kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
    return {
        "name": name,
        "in": "query",
        "description": schema.get("description", ""),
        "schema": {key: value for key, value in plain.items() if key not in ("default", "description")},
    }


def _plant(valve: list[float]) -> dict[str, list[float]]:
    levels = accumulate(valve, lambda level, opening: round(0.8 * level + 0.2 * opening, 5))
    return {"level": list(levels), "valve": valve}


def _waves(start: int, length: int) -> list[float]:
    return [round(math.sin(0.3 * step) + 0.5 * math.sin(0.71 * step), 5) for step in range(start, start + length)]
