"""usage: known_calls.py LIBRARY SECONDS SCENE..: Python with known call chains.

Each line that calls a function of this file names it. LIBRARY is call_back.c's.
"""

import asyncio
import ctypes
import functools
import multiprocessing
import sys
import threading
import time

LIBRARY = ctypes.CDLL(sys.argv[1])
SECONDS = float(sys.argv[2])
Callback = ctypes.CFUNCTYPE(None)


def rounds():
    end = time.thread_time() + SECONDS
    return iter(lambda: time.thread_time() < end, False)


def spin(count=2000):
    total = 0
    for number in range(count):
        total += number
    return total


def uneven(count):
    """About so many. Turns of one length could keep step with the timer."""
    return count // 2 + time.monotonic_ns() // 100 % count


def larger(turns):
    spin(3 * turns)


def smaller(turns):
    spin(turns)


def split():
    for _ in rounds():
        turns = uneven(10000)
        larger(turns)
        smaller(turns)


def traced(function):
    @functools.wraps(function)
    def wrapper(self):
        return function(self)  # discount
    return wrapper


class Cart:
    def __init__(self):
        spin()

    @property
    def total(self):
        def größe():
            return spin()
        return größe()

    @staticmethod
    def tax():
        spin()

    @traced
    def discount(self):
        spin()

    def items(self):
        yield spin()


class Basket(Cart):
    pass


def names():
    for _ in rounds():
        basket = Basket()  # __init__
        basket.total
        basket.tax()
        basket.discount()  # wrapper
        list(basket.items())


def tiny():
    pass


def innermost():
    for _ in range(300):
        tiny()


def inner():
    LIBRARY.through_c(INNERMOST)  # innermost


def middle():
    inner()


def outer():
    for _ in rounds():
        LIBRARY.through_c(MIDDLE)  # middle


INNERMOST, MIDDLE = Callback(innermost), Callback(middle)


def descend(depth):
    return descend(depth - 1) if depth else outer()


def deep():
    descend(600)


def descend_through_c(depth):
    if depth:
        LIBRARY.through_c(Callback(functools.partial(descend_through_c, depth - 1)))
    else:
        outer()


def deep_in_c():
    descend_through_c(100)


async def fetch():
    spin(20000)
    await asyncio.sleep(0)


async def serve():
    for _ in rounds():
        await fetch()


def tasks():
    asyncio.run(serve())


def without_lock():
    LIBRARY.burn_in_c(ctypes.c_double(SECONDS))


def threads():
    done = threading.Event()
    busy = [threading.Thread(target=target) for target in (without_lock, outer)]
    for thread in busy + [threading.Thread(target=done.wait) for _ in range(10)]:
        thread.start()
    for thread in busy:
        thread.join()
    done.set()


def forks():
    child = multiprocessing.get_context("fork").Process(target=split)
    child.start()
    child.join()


def nap():
    time.sleep(0.02)


def naps():
    for _ in range(int(SECONDS / 0.02)):
        spin()
        nap()


def hibernate():
    print("stuck", flush=True)
    time.sleep(SECONDS)


def stuck():
    threading.Thread(target=hibernate).start()
    time.sleep(SECONDS)


def anchor_of(number):
    scope = {"spin": spin, "uneven": uneven}
    exec(compile(f"def anchor{number}(): spin(uneven(4000))", "anchor", "exec"), scope)
    return scope[f"anchor{number}"]


def churn():
    """Each function is freed, and differs from the last in its name, its file or its lines."""
    anchors = [anchor_of(number) for number in range(9)]
    for turn, _ in enumerate(rounds()):
        number = turn * 7 % 9
        name, file, gap = (number if number // 3 == part else 0 for part in range(3))
        scope = {"anchor": anchors[number]}
        source = f"def made{name}():\n" + "\n" * gap + "    anchor()"
        exec(compile(source, f"file{file}", "exec"), scope)
        scope.pop(f"made{name}")()


for scene in sys.argv[3:]:
    globals()[scene]()
