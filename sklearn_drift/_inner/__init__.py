"""How a request reaches each kind of inner model. Importing an adapter's module enlists it."""

from . import _frozen, _lightgbm, _neural, _pipeline, _skorch, _wrappers, _xgboost
from ._adapter import Adapter, Fixed, Request
from ._probabilities import predict_aligned
from ._routing import add_requests_of
from ._unwrap import is_search, reaching, unwrapped
