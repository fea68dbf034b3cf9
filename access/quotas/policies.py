"""Which quotas exist, and how large the configuration makes them."""

from functools import lru_cache

from msgspec.structs import replace

from doorkeep.access.keys import groups
from doorkeep.access.keys.applications import Application
from doorkeep.access.keys.groups import Group
from doorkeep.access.quotas.states import Quota
from doorkeep.config.service import MAX_QUOTA, Config
from doorkeep.money import Period

ANONYMOUS = "anonymous"
TOKEN = "token"
# In place of a route name, for calls to the service itself.
NO_ROUTE = ""
LONGEST_WINDOW_SECONDS = 3600
UNAPPROVED_KEY = "a key that is not approved"
# The errors of keys that the owner can still make work.
STATUS_BY_REJECTION = {f"key_{status}": status for status in ("pending", "denied", "expired")}
_APPLICANT = "applicant:"
# Never reached: charging it is a real write, to one row a day.
READINESS = Quota("readiness", "the probe", per_day=MAX_QUOTA)


def of_key(application: Application) -> Quota:
    return Quota(
        application.request_id,
        "this key",
        application.rpm,
        application.daily,
        application.tokens,
        application.budget,
        application.period,
        reported=True,
        group_name=application.group_name or "",
    )


def of_group(name: str, shared: Group | Application) -> Quota:
    return _of_group(name, shared.shared_tokens, shared.shared_budget, shared.shared_period)


@lru_cache(maxsize=1024)
def _of_group(name: str, tokens: int | None, budget: int | None, period: Period | None) -> Quota:
    limits = None, None, tokens, budget, period or "month"
    return Quota(groups.subject(name), "this key's group", *limits, is_group=True)


def of_key_and_its_group(application: Application) -> list[Quota]:
    name = application.group_name
    return [of_key(application), *([of_group(name, application)] if name else [])]


def of_anonymous_callers(config: Config) -> Quota:
    access = config.access
    limits = access.anonymous_rpm, access.anonymous_daily, access.anonymous_tokens
    return Quota(ANONYMOUS, "anonymous use", *limits, reported=True)


def of_token(config: Config) -> Quota:
    """The token's holder is the service's only caller, so the whole-service limit is its own."""
    return Quota(TOKEN, "the service", config.requests_per_minute, reported=True)


def of_service(config: Config) -> Quota:
    return Quota("service", "the service", config.requests_per_minute)


def of_route(name: str, daily_tokens: int) -> Quota:
    return Quota(f"route:{name}", "this route", tokens=daily_tokens)


def of_peer_posts(config: Config, peer: str) -> Quota:
    limits = config.limits.peer_posts_per_minute, config.limits.peer_posts_per_day
    return Quota(f"peer:{peer}", "your address", *limits)


def of_rejections(config: Config, peer: str, code: str, request_id: str | None) -> Quota:
    """A key that may yet be approved answers for its own calls, and so locks no neighbour out."""
    posts = of_peer_posts(config, peer)
    if code not in STATUS_BY_REJECTION:
        return posts
    return replace(posts, subject=f"unapproved:{request_id}", holder=UNAPPROVED_KEY)


def of_peer_applications(config: Config, peer: str) -> Quota:
    limits = config.access.applications_per_hour, config.access.applications_per_day
    subject, seconds = f"{_APPLICANT}{peer}", LONGEST_WINDOW_SECONDS
    return Quota(subject, "your address", *limits, window_seconds=seconds, unit="applications")


def of_rotations(config: Config, request_id: str) -> Quota:
    limit = config.access.rotations_per_day
    return Quota(f"rotations:{request_id}", "this key", per_day=limit, unit="rotations")


def window_of(subject: str) -> Quota:
    """The rolling window in which a subject's hits count, with no limit on them."""
    seconds = LONGEST_WINDOW_SECONDS if subject.startswith(_APPLICANT) else 60
    return Quota(subject, "", MAX_QUOTA, window_seconds=seconds)
