"""A stranger's scaling delay, and the adapter that lets schedref judge it."""


class Debouncer:
    """The implementation. It knows nothing of schedref."""

    def __init__(self, size, up_ms, down_ms, last_ms):
        self.size = size
        self.up_ms, self.down_ms, self.last_ms = up_ms, down_ms, last_ms
        self.direction = self.since_ms = 0

    def wish(self, wanted, now_ms):
        direction = (wanted > self.size) - (wanted < self.size)
        if direction != self.direction:
            self.direction, self.since_ms = direction, now_ms
        down_ms = self.last_ms if self.size == 1 else self.down_ms
        if now_ms - self.since_ms >= (self.up_ms if direction > 0 else down_ms):
            self.size = max(wanted, 1) if self.size > 1 else wanted
            self.direction = 0


class Adapter:
    """Translates the plain JSON values of specs/delay/README.md, and decides nothing."""

    component = "delay"
    features = ("fine-time",)

    def reset(self, config):
        down_ms, last_ms = config["downscale_delay_ms"], config["downscale_to_zero_delay_ms"]
        self.now_ms = 0
        self.debouncer = Debouncer(
            config["replicas"],
            config["upscale_delay_ms"],
            down_ms,
            down_ms if last_ms is None else last_ms,
        )

    def step(self, command):
        self.now_ms += command["after_ms"]
        self.debouncer.wish(command["replicas"], self.now_ms)
        return {"replicas": self.debouncer.size}
