import threading
import time
from concurrent.futures import ThreadPoolExecutor

from doorkeep.errors import RequestError
from doorkeep.scheduling.waiting import Slots, WaitQueue


def test_a_gate_never_exceeds_or_loses_its_slots_while_waiters_time_out():
    gate, room = Slots(3), WaitQueue(10, 0.002, lambda _: None)
    inside, most, lock = [], [], threading.Lock()

    def visit(_):
        try:
            gate.enter(room)
        except RequestError as refusal:
            return refusal.code
        with lock:
            inside.append(None)
            most.append(len(inside))
        time.sleep(0.002)
        inside.pop()
        gate.leave()
        return "served"

    with ThreadPoolExecutor(20) as pool:
        assert set(pool.map(visit, range(2000))) == {"served", "busy"}
    assert max(most) == 3
    for _ in range(3):
        gate.enter(WaitQueue(0, 0, lambda _: None))
