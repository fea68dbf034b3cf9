"""`gunicorn wsgi:app` serves the instance folder, and `flask access` manages its keys."""

from doorkeep.errors import DoorkeepError
from doorkeep.launch.checkout import InstanceApp

try:
    app = InstanceApp()
except DoorkeepError as error:
    raise SystemExit(f"Error: {error}") from None
