"""Usage: proxy.py ROUTER_URI DIRECTORY [MILLISECONDS]

Relays MongoDB's messages on loopback, and delays each reply, as a network would. DIRECTORY has:

  uri    written by the proxy: the URI to use in place of the router's
  hold   written by a test: the reply to the next request with this text waits until it is removed
  held   made by the proxy once it has that reply
"""

import contextlib
import socket
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

LOOPBACK = "127.0.0.1"


def relay(source: socket.socket, target: socket.socket, inspect: Callable[[bytes], None]) -> None:
    """Passes whole messages on, until either side closes. Each begins with its size."""
    with contextlib.suppress(OSError), source.makefile("rb") as stream:
        while size := stream.read(4):
            message = size + stream.read(int.from_bytes(size, "little") - 4)
            inspect(message)
            target.sendall(message)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


class Connection:
    def __init__(self, directory: Path, delay: float) -> None:
        self.hold = directory / "hold"
        self.holding = directory / "holding"
        self.held = directory / "held"
        self.delay = delay
        self.holds_reply = False

    def inspect_request(self, message: bytes) -> None:
        with contextlib.suppress(FileNotFoundError, FileExistsError):
            text = self.hold.read_bytes().strip()
            if text and text in message:
                # Only one connection can create the file.
                self.holding.touch(exist_ok=False)
                self.holds_reply = True

    def inspect_reply(self, _: bytes) -> None:
        time.sleep(self.delay)
        if self.holds_reply:
            self.held.touch()
            while self.hold.exists():
                time.sleep(0.01)
            self.holds_reply = False
            self.holding.unlink()
            self.held.unlink()

    def serve(self, client: socket.socket, port: int) -> None:
        with client, socket.create_connection((LOOPBACK, port)) as router:
            for side in (client, router):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = threading.Thread(target=relay, args=(router, client, self.inspect_reply))
            replies.start()
            relay(client, router, self.inspect_request)
            replies.join()


def main() -> None:
    port = urlsplit(sys.argv[1]).port or sys.exit(__doc__)
    directory = Path(sys.argv[2])
    delay = float(sys.argv[3]) / 1000 if len(sys.argv) > 3 else 0
    with socket.create_server((LOOPBACK, 0)) as listener:
        (directory / "new").write_text(f"mongodb://{LOOPBACK}:{listener.getsockname()[1]}")
        (directory / "new").rename(directory / "uri")
        while True:
            client, _ = listener.accept()
            connection = Connection(directory, delay)
            threading.Thread(target=connection.serve, args=(client, port), daemon=True).start()


if __name__ == "__main__":
    main()
