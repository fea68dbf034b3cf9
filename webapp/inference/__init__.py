"""The one path of every call to a model, for every kind and format."""
