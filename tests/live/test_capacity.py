import json
from pathlib import Path

import pytest


@pytest.mark.live
def test_no_token_is_left_out_in_a_live_application(run_live):
    seen = json.loads(run_live(Path(__file__).with_name("capacity.py")).stdout.splitlines()[-1])
    others = seen.pop("others")
    # The request that killed its replica, and those that the replica had not yet answered.
    lost = others.pop("ActorDiedError", 0) + others.pop("ActorUnavailableError", 0)
    assert 1 <= lost <= 3
    assert others == {"answer": 60 - lost}
    assert seen == {
        "at the start": [0, 0],
        "under load": [2, 2],
        "after cancelling all": [0, 0],
        "while reserved": [0, 1],
        "after a reservation never sent": [0, 0],
        "after a caller's death": [0, 1],
        "served again": {"answer": 1},
        "after a replica's death": [0, 0],
        "without the actor": {"answer": 10},
        "with its successor": [0, 1],
        "at the end": [0, 0],
    }
