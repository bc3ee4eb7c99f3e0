"""The user's own fit parameters, under scikit-learn's metadata routing."""

from collections.abc import Mapping
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import WARN, MetadataRequest, get_routing_for_object


def routing_is_on() -> bool:
    return get_config()["enable_metadata_routing"]


def requested(model: Any, method: str = "fit") -> set[str]:
    """The names under which a model, or any model within it, has asked for metadata."""
    routing = get_routing_for_object(model)
    if isinstance(routing, MetadataRequest):
        wanted = getattr(routing, method).requests.items()
        return {name if by is True else by for name, by in wanted if by and by != WARN}
    routes = [(pair.router, route) for _, pair in routing for route in pair.mapping]
    return {
        n for to, route in routes if route.caller == method for n in requested(to, route.callee)
    }


def add_requests_of(model: Any, request: MetadataRequest) -> MetadataRequest:
    """Ask also for what ``model`` asks for, but leave alone the names that ``request`` has."""
    for name in requested(model) - request.fit.requests.keys():
        request.fit.add_request(param=name, alias=True)
    return request


def without_aliases(model: Any, params: Mapping[str, Any]) -> dict[str, Any]:
    """Rename the parameters that ``model`` has requested under other names."""
    routing = get_routing_for_object(model) if params and routing_is_on() else None
    requests = routing.fit.requests if isinstance(routing, MetadataRequest) else {}
    renamed = {name: params[alias] for name, alias in requests.items() if alias in params}
    return {key: value for key, value in params.items() if key not in requests.values()} | renamed
