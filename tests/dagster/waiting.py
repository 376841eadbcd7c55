import time

PATIENCE_SECONDS = 300


def wait_until(condition, log):
    """Gives the condition's first true value, or fails with the end of the log."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, log.read_text()[-5000:]
        time.sleep(0.5)
    return result
