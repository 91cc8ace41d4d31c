"""The scope that each route needs. A route that is not listed here needs `admin`."""

from collections.abc import Sequence
from functools import cached_property

from fastapi.routing import RouteContext, iter_route_contexts
from starlette.routing import BaseRoute, Match
from starlette.types import Scope

from rbfcast_service.schemas.scopes import KeyScope

_SCOPES: dict[tuple[str, str | None], KeyScope] = {
    ("GET", "/predict"): "read",
    ("POST", "/predict"): "read",  # It stores nothing.
    ("GET", "/metrics"): "read",
    ("GET", "/anomalies"): "read",
    ("GET", "/models"): "read",
    ("GET", "/models/{id}"): "read",
    ("GET", "/models/{id}/accuracy"): "read",
    ("GET", "/models/{id}/anomalies"): "read",
    ("GET", "/models/{id}/diagnostics"): "read",
    ("GET", "/models/{id}/dynamics"): "read",
    ("GET", "/models/{id}/file"): "read",
    ("GET", "/models/{id}/items"): "read",
    ("GET", "/models/{id}/networks"): "read",
    ("GET", "/models/{id}/series"): "read",
    ("GET", "/backtests"): "read",
    ("GET", "/backtests/{id}"): "read",
    ("POST", "/models/{id}/observations"): "feed",
}


def scope_of_route(method: str, pattern: str | None) -> KeyScope:
    """Return the scope that a route needs."""
    return _SCOPES.get((method, pattern), "admin")


class RouteScopes:
    """Finds the scope that a request needs by the app's own routes, since a name in a path may look like anything."""

    def __init__(self, routes: Sequence[BaseRoute]) -> None:
        self._routes = routes

    @cached_property
    def _flat_routes(self) -> list[RouteContext]:
        return list(iter_route_contexts(self._routes))

    def needed_by(self, request: Scope) -> KeyScope:
        """Return the scope of the route that would answer a request. Any key may learn that there is none."""
        method = "GET" if request["method"] == "HEAD" else request["method"]
        asked = {**request, "method": method}
        for route in self._flat_routes:
            if route.matches(asked)[0] == Match.FULL:
                return scope_of_route(method, route.path_format)
        return "admin" if request["method"] == "HEAD" else "read"  # A route for HEAD alone would have been missed.
