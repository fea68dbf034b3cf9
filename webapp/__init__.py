"""The Flask application: guards, routes, errors and the API description."""
