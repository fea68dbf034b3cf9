"""Makes `gunicorn wsgi:app` the same launch as `doorkeep serve`. Settings go in doorkeep.toml."""

from doorkeep.config.instance import find_instance
from doorkeep.config.loading import load_config
from doorkeep.errors import DoorkeepError
from doorkeep.server.master import StartFailed, gunicorn_settings

try:
    globals().update(gunicorn_settings(load_config(find_instance())))
except DoorkeepError as error:
    raise StartFailed(str(error)) from None
