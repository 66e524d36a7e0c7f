"""One client's connection: packets, acks and resends, and a network's latency."""
import re
import select
import socket
import time
from collections import deque
from collections.abc import Callable

from .requests import PACKET_SIZE

# As in the real server, a `$` starts afresh and an overlong packet gets no answer at all.
PACKET = re.compile(rb'\$([^$#]{0,%d})#(..)' % (PACKET_SIZE - 2), re.DOTALL)


class Closed(Exception):
    pass


def checksum(body: bytes) -> bytes:
    return b'%02x' % (sum(body) % 256)


def framed(start: bytes, text: str, damaged: bool = False) -> bytes:
    """No reply holds a character that needs escaping."""
    body = text.encode()
    return b'%s%s#%s' % (start, body, checksum(body + b'\1' * damaged))


class Link:
    def __init__(self, client: socket.socket, delay: float,
                 before_waiting: Callable[[], None]) -> None:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.client, self.delay, self.before_waiting = client, delay, before_waiting
        self.in_flight: deque[tuple[float, bytes]] = deque()  # when due, and what
        self.ended = False
        self.received, self.unsent = bytearray(), b''

    def flush(self) -> None:
        try:
            if self.unsent:
                self.client.sendall(self.unsent)
        except ConnectionError as error:
            raise Closed from error
        self.unsent = b''

    def take_in(self, timeout: float | None) -> None:
        if select.select([] if self.ended else [self.client], [], [], timeout)[0]:
            try:
                data = self.client.recv(1 << 16)
            except ConnectionError:
                data = b''
            self.ended = not data
            self.in_flight.append((time.monotonic() + self.delay, data))

    def wait_until(self, deadline: float) -> None:
        """Keeps receiving, so that the delay of what comes meanwhile runs from its arrival."""
        while (left := deadline - time.monotonic()) > 0:
            self.take_in(left)

    def pause(self, seconds: float) -> None:
        self.before_waiting()
        self.wait_until(time.monotonic() + seconds)

    def receive_more(self) -> None:
        self.before_waiting()
        self.flush()
        self.take_in(0 if self.in_flight else None)
        due, data = self.in_flight.popleft()
        self.wait_until(due)
        if not data:
            raise Closed
        self.received += data

    def next_request(self) -> str:
        while True:
            match = PACKET.search(self.received)
            if not match:
                self.receive_more()
                continue
            body, claimed = match.groups()
            del self.received[:match.end()]
            if claimed.lower() == checksum(body):
                return body.decode('latin-1')
            self.acknowledge(b'-')

    def acknowledge(self, mark: bytes) -> None:
        """Sent at once: if that fails, the real server drops this request and all after it."""
        self.unsent += mark
        self.flush()

    def notify(self, text: str) -> None:
        self.unsent += framed(b'%', text)

    def send_reply(self, text: str, damaged: bool) -> bool:
        """Whether the next byte, whatever it was meant as, accepts the reply."""
        self.unsent += framed(b'$', text, damaged)
        if not self.received:
            self.receive_more()
        return self.received.pop(0) == ord('+')

    def ignore_the_rest(self) -> None:
        while True:
            self.receive_more()
            self.received.clear()
