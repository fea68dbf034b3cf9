"""A worker's queues. They outlast a reload, so that old and new requests share the same slots."""

from doorkeep.scheduling.fair_queue import FairQueue


class Scheduler:
    def __init__(self) -> None:
        self._queues: dict[tuple[str, str], FairQueue] = {}

    def queue(self, kind: str, route: str) -> FairQueue:
        return self._queues.setdefault((kind, route), FairQueue())
