"""What a key has used, for its holder."""

from wsgiref.types import WSGIApplication

from doorkeep import money
from doorkeep.access.clock import day_text
from doorkeep.access.keys.self_service import HISTORY_DAYS
from doorkeep.replies import DayOfUse, Usage
from doorkeep.webapp.endpoint import Endpoint, Operation
from doorkeep.webapp.request_state import current_request
from doorkeep.webapp.responses import json_reply
from doorkeep.webapp.service import Service

_PATH = "/v1/me/usage"


def own_usage(service: Service) -> Endpoint:
    def view() -> WSGIApplication:
        request = current_request()
        request.key_id, rows = service.self_service.usage(request.caller)
        days = [
            DayOfUse(
                day_text(day), route, **{**totals._asdict(), "cost": money.number(totals.cost)}
            )
            for day, route, totals in rows
        ]
        return json_reply(Usage(service.config.currency, days))

    operation = Operation(
        summary="What your key has used",
        description=f"By UTC day and route, for the last {HISTORY_DAYS} days, oldest first.",
        tag="Keys",
        reply=Usage,
    )
    return Endpoint(_PATH, "GET", _PATH, view, lambda: operation)
