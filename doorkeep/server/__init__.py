"""Running the service on gunicorn."""
