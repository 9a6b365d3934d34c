"""Spend SECONDS in the interpreter's C code and its libraries: interpreter.py SECONDS"""

import json
import re
import sys
import time
import zlib

ORDERS = [{"order": n, "lines": [n % 7, {"note": "n" * n}]} for n in range(300)]
NUMBER = re.compile(r"[0-9]+")


def serve_one_request() -> None:
    body = json.dumps(ORDERS)
    NUMBER.findall(body)
    zlib.compress(body.encode())
    sorted(body)
    json.loads(body)


def main() -> None:
    deadline = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < deadline:
        serve_one_request()


if __name__ == "__main__":
    main()
