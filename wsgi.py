"""`gunicorn wsgi:app` serves the instance folder, and `flask access` manages its keys."""

import sys

from doorkeep.errors import DoorkeepError
from doorkeep.server.wsgi_entry import InstanceApp

try:
    app = InstanceApp()
except DoorkeepError as error:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(3)  # on any other status, gunicorn would start the worker again for ever
