import asyncio
from types import SimpleNamespace

from doorkeep.server import acceptor


def test_a_busy_worker_takes_more_connections_in_a_turn_and_an_idle_one_leaves_them(monkeypatch):
    clock, taken = SimpleNamespace(wall=100.0, cpu=0.0), []
    times = SimpleNamespace(monotonic=lambda: clock.wall, thread_time=lambda: clock.cpu)
    monkeypatch.setattr(acceptor, "time", times)
    monkeypatch.setattr(acceptor.Acceptor, "_accept", lambda *_: taken.append(1) or True)

    async def accepted_after(*turns):
        worker, counts = acceptor.Acceptor([], None), []
        for wall, cpu in turns:
            clock.wall, clock.cpu = clock.wall + wall, clock.cpu + cpu
            taken.clear()
            worker._accept_some(None, None)
            counts.append(len(taken))
        return counts

    turns = (9, 9), (0.1, 0.0002), (0.005, 0.0045), (0.1, 0.1), (9, 9)
    assert asyncio.run(accepted_after(*turns)) == [1, 1, 5, 16, 1]
