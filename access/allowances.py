"""Which allowances exist, and how large the configuration makes them."""

from doorkeep.access.applications import Application
from doorkeep.access.quota import Allowance
from doorkeep.config.service import LARGEST_ALLOWANCE, Config

ANONYMOUS = "anonymous"
TOKEN = "token"
# In place of a route name, for calls to the service itself.
NO_ROUTE = ""
# Never reached: charging it is a real write, to one row a day.
READINESS = Allowance("readiness", "the probe", per_day=LARGEST_ALLOWANCE)


def of_key(application: Application) -> Allowance:
    limits = application.rpm, application.daily, application.tokens
    return Allowance(application.request_id, "this key", *limits, reported=True)


def of_anonymous_callers(config: Config) -> Allowance:
    access = config.access
    limits = access.anonymous_rpm, access.anonymous_daily, access.anonymous_tokens
    return Allowance(ANONYMOUS, "anonymous use", *limits, reported=True)


def of_token(config: Config) -> Allowance:
    """The token's holder is the service's only caller, so the whole-service limit is its own."""
    return Allowance(TOKEN, "the service", config.requests_per_minute, reported=True)


def of_service(config: Config) -> Allowance:
    return Allowance("service", "the service", config.requests_per_minute)


def of_route(name: str, daily_tokens: int) -> Allowance:
    return Allowance(f"route:{name}", "this route", tokens=daily_tokens)


def of_peer_posts(config: Config, peer: str) -> Allowance:
    limits = config.limits.peer_posts_per_minute, config.limits.peer_posts_per_day
    return Allowance(f"peer:{peer}", "your address", *limits)


def of_peer_applications(config: Config, peer: str) -> Allowance:
    limits = config.access.applications_per_hour, config.access.applications_per_day
    return Allowance(
        f"applicant:{peer}", "your address", *limits, window_seconds=3600, unit="applications"
    )


def of_rotations(config: Config, request_id: str) -> Allowance:
    limit = config.access.rotations_per_day
    return Allowance(f"rotations:{request_id}", "this key", per_day=limit, unit="rotations")
