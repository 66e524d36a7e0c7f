"""Serves one client at a time on the loopback address, with the faults that a test asks for."""
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from .link import Closed, Link
from .requests import Crash, Responder

LOOPBACK = '127.0.0.1'
FAULT_KINDS = ('drop', 'die', 'hang', 'checksum', 'nak', 'short', 'error', 'notification')
KILLED = -9


@dataclass
class Fault:
    kind: str
    request: int  # counted from 1, over all connections
    lasting: bool


@dataclass
class Network:
    delay: float = 0
    service_time: float = 0
    faults: list[Fault] = field(default_factory=list)


def bound_socket(port: int) -> socket.socket:
    bound = socket.socket()
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    bound.bind((LOOPBACK, port))
    return bound


class Server:
    def __init__(self, responder: Responder, network: Network,
                 report: Callable[['Server'], None] = lambda server: None) -> None:
        self.responder, self.network, self.report = responder, network, report
        self.reservation = bound_socket(0)  # keeps the port ours while it refuses connections
        self.port: int = self.reservation.getsockname()[1]
        self.requests = self.connections = 0
        self.exit_status: int | None = None
        self.without_client = threading.Event()
        self.listener = self.listen()

    def start(self) -> None:
        threading.Thread(target=self.serve, daemon=True).start()

    def listen(self) -> socket.socket:
        self.responder.between_clients()
        listener = bound_socket(self.port)
        listener.listen(1)
        self.without_client.set()
        return listener

    def serve(self) -> None:
        while self.exit_status is None:
            with self.listener:
                client, _ = self.listener.accept()
            self.without_client.clear()
            self.connections += 1
            with client, suppress(Closed):
                link = Link(client, self.network.delay, lambda: self.report(self))
                while not self.responder.hanging_up:
                    self.serve_request(link)
                link.flush()
            if self.exit_status is None:
                self.listener = self.listen()
            self.without_client.set()
            self.report(self)

    def replies_to(self, request: str) -> list[str]:
        try:
            return self.responder.answer(request)
        except Crash as crash:
            self.responder.chip.complain(f'crashed the server with {request[:40]}: {crash}')
            self.exit_status = crash.status
            raise Closed from crash

    def serve_request(self, link: Link) -> None:
        request = link.next_request()
        self.requests += 1
        lasts = {fault.kind: fault.lasting for fault in self.network.faults
                 if self.requests == fault.request or
                 fault.lasting and self.requests > fault.request}

        if 'die' in lasts:
            self.exit_status = KILLED
        if 'die' in lasts or 'drop' in lasts:
            link.flush()
            raise Closed
        if 'hang' in lasts:
            link.ignore_the_rest()
        if 'notification' in lasts:
            link.notify('Stop:T00thread:p1.65;')
        if 'nak' in lasts:
            link.acknowledge(b'-')
            return
        link.acknowledge(b'+')
        if self.network.service_time:
            link.pause(self.network.service_time)
        for reply in ['E01'] if 'error' in lasts else self.replies_to(request):
            if 'short' in lasts:
                reply = reply[:len(reply) // 4 * 2]
            damaged = 'checksum' in lasts
            while not link.send_reply(reply, damaged):
                damaged = lasts.get('checksum', False)
        if notification := self.responder.notification():
            link.notify(notification)
