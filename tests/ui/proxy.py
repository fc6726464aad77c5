"""A proxy between the browser and the app, which can reset connections and strip a path prefix."""

import re
import socket
import struct
import threading
from contextlib import suppress

REQUEST_LINE = re.compile(rb"^(GET|POST|HEAD) (\S+) HTTP/1\.1\r\n")


class TcpProxy:
    def __init__(self, port, prefix=""):
        self.port, self.prefix, self.online, self.connections = port, prefix.encode(), True, []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}{prefix}/"
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.disconnect()

    def disconnect(self):
        """Reset every connection, and each new one until `online` is set again."""
        self.online = False
        self._reset_connections()

    def _reset_connections(self):
        while self.connections:
            with suppress(OSError), self.connections.pop() as connection:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                connection.shutdown(socket.SHUT_RD)  # wakes the thread that reads it

    def _accept_connections(self):
        with suppress(OSError):
            while client := self.listener.accept()[0]:
                self.connections += [client, server := socket.create_connection(("127.0.0.1", self.port))]
                if not self.online:
                    self._reset_connections()
                    continue
                for sockets in (client, server), (server, client):
                    threading.Thread(target=self._forward_data, args=sockets, daemon=True).start()

    def _forward_data(self, source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                if line := REQUEST_LINE.match(data):
                    path = line[2].removeprefix(self.prefix) if line[2].startswith(self.prefix) else b"/outside"
                    data = data.replace(line[2], path, 1)
                sink.sendall(data)
            if self.online:
                sink.shutdown(socket.SHUT_WR)
