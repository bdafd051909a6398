import socket
import time


def wait_for(condition, seconds=60, what=None):
    """The condition's first true value. The limit only ends a test that would hang."""
    until = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > until:
            raise TimeoutError(
                what() if what else f"line {condition.__code__.co_firstlineno} never came true"
            )
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
