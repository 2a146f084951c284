import pytest

FORGETFUL = """
class Mine(Adapter):
    steps = 0
    def step(self, command):
        self.steps += 1
        return {"replicas": self.steps}
"""


@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        ("Mine = Adapter", 0, "ok      delay: after a reset, the same commands get the same"),
        (FORGETFUL, 0, "note    delay: the same case got other replies"),
        ("class Mine(Adapter): features = ['fast']", 3, "problem delay has no feature 'fast'"),
        ("class Mine(Adapter): component = 'other'", 3, "it offers other"),
        ("class Mine(Adapter): step = lambda *_: {'size': 1}", 3, "does not fit the schema"),
        ("class Mine(Adapter): step = lambda _, c: c['wish']", 3, "a crash: KeyError: 'wish'"),
    ],
)
def test_it_says_what_is_wrong_and_judges_no_law(schedref, adapters, source, status, message):
    adapters(source)
    done = schedref("handshake", "delay", "--target", "mine:Mine")
    assert done.exit_code == status
    assert message in done.output
