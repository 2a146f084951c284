"""Each bug of a pool for threads, with nothing of schedref: real locks, threads and clocks.

Usage: python real_threads.py NAME, which prints whether that bug shows.
"""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

start = ThreadPoolExecutor(4).submit


def start_and_stall(where, body, *arguments):
    """Holds the thread up at a call or a return, as the system may. Set `go` to end that."""
    there, go = threading.Event(), threading.Event()

    def stall(frame, event, argument):
        if f"{event} {frame.f_code.co_name}" == where:
            there.set()
            go.wait()

    def run():
        sys.setprofile(stall)
        return body(*arguments)

    future = start(run)
    there.wait()
    return future, go


def until(condition):
    while not condition():
        time.sleep(0.01)


def full_httpcore_pool():
    """The pool, a function that asks it, and the response that holds its one slot."""
    import httpcore

    def connect_tcp(**address):
        stream = SimpleNamespace(
            is_closed=False,
            write=lambda *data, **options: None,
            read=lambda *size, **options: b"HTTP/1.1 204 No Content\r\n\r\n",
            get_extra_info=lambda info: None,
            close=lambda: setattr(stream, "is_closed", True),
        )
        return stream

    def ask(host, timeout=None):
        options = {"headers": {"Host": host}, "extensions": {"timeout": {"pool": timeout}}}
        return pool.handle_request(httpcore.Request("GET", f"http://{host}/", **options))

    backend = SimpleNamespace(connect_tcp=connect_tcp)
    pool = httpcore.ConnectionPool(max_connections=1, network_backend=backend)
    (first := ask("one")).read()
    return pool, ask, first


def httpcore_sync_closes_under_its_user():
    pool, ask, first = full_httpcore_pool()
    second = start(ask, "one")
    until(lambda: len(pool._requests) == 2)
    start(ask, "other", 5)
    until(lambda: len(pool._requests) == 3)
    time.sleep(0.5)
    closing, go = start_and_stall("call _close_connections", first.close)
    stream = second.result().extensions["network_stream"]
    go.set()
    closing.result()
    return stream.is_closed


def httpcore_sync_unused_connection():
    _, ask, first = full_httpcore_pool()
    second, go = start_and_stall("return wait_for_connection", ask, "other", 0.01)
    first.close()
    go.set()
    second.exception()
    return start(ask, "one", 1).exception() is not None


def httpcore_sync_request_queued_without_the_lock():
    _, ask, first = full_httpcore_pool()
    second, go = start_and_stall("call __enter__", ask, "one")
    first.close()
    go.set()
    return isinstance(second.exception(), AssertionError)


def sqlalchemy_sync_failed_connect_wakes_nobody():
    import sqlalchemy

    refusals = [threading.Event()]
    refuse = refusals[0].set

    def connect():
        if refusals:
            refusals.pop().wait()
            raise ConnectionRefusedError
        return SimpleNamespace(rollback=lambda: None, close=lambda: None)

    pool = sqlalchemy.QueuePool(connect, pool_size=1, max_overflow=0, timeout=4)
    start(pool.connect)
    until(lambda: not refusals)
    second = start(pool.connect)
    until(lambda: pool._pool.not_empty._waiters)
    refuse()
    return not wait([second], timeout=2).done


print(globals()[sys.argv[1].replace("-", "_")]())
