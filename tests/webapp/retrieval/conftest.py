import pytest

from tests.models.embedding.tiny import write_embedder, write_reranker
from tests.support.instance import UNLIMITED
from tests.support.server import Server


@pytest.fixture(scope="package")
def tables(tmp_path_factory):
    """An embedding route and a reranker, under the names that the manual gives them."""
    folder = tmp_path_factory.mktemp("retrieval")
    embedder, reranker = write_embedder(folder / "embedder"), write_reranker(folder / "reranker")

    def tables(embedding=None, reranker_settings=None, **others):
        return {
            "embedding": [
                {"path": "/minilm", "model": str(embedder), "threads": 1, **(embedding or {})}
            ],
            "reranker": [
                {
                    "path": "/marco",
                    "model": str(reranker),
                    "threads": 1,
                    **(reranker_settings or {}),
                }
            ],
            **others,
        }

    return tables


@pytest.fixture(scope="package")
def service(tmp_path_factory, tables):
    """A real server. /small takes three texts at once, cuts long ones and has shorter vectors."""
    server, settings = Server(tmp_path_factory.mktemp("service")), tables({}, {"max_length": 200})
    small = {"max_inputs": 3, "long_inputs": "truncate", "max_body_bytes": 2048}
    settings["embedding"] += [
        {**settings["embedding"][0], **small, "path": "/small", "dimensions": [8]}
    ]
    settings["reranker"] += [{**settings["reranker"][0], **small, "path": "/few"}]
    server.configure(settings)
    try:
        server.api_key = server.start().key(*UNLIMITED, "--tokens", "1000000000")
        server.call = lambda path, **body: server.post(path, server.api_key, json=body)
        yield server
    finally:
        server.kill()
