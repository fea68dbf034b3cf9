"""Wire formats: the requests, replies and errors that each group of clients speaks."""
