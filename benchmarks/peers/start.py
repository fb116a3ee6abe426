"""Runs a peer, and refuses one that listens beyond loopback."""

import ipaddress
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.peers.commands import PEERS, SERVERS
from benchmarks.peers.environments import install
from blocksight.core.ports import free_ports
from blocksight.planning.servers import Ports, Server, launch


@contextmanager
def start_peer(name: str, model: Path) -> Iterator[Server]:
    peer, ports = PEERS[name], Ports(*free_ports(2))
    # The name is short because Ray puts Unix sockets, whose paths are limited, deep inside.
    with tempfile.TemporaryDirectory(prefix="", ignore_cleanup_errors=True) as scratch:
        command = peer.command(install(name), Path(scratch), ports)
        env = {
            "HOME": scratch,
            "PEER_MODEL": str(model),
            "PYTHONPATH": str(SERVERS),
            "ORT_DISABLE_TELEMETRY": "1",
            **command.env,
        }
        with launch(peer.title, command.arguments, ports, env) as server:
            server.wait_ready(peer.ready_path)
            if exposed := _exposed_addresses(server):
                raise RuntimeError(f"it listens beyond loopback, on {', '.join(exposed)}")
            yield server


def _exposed_addresses(server: Server) -> list[str]:
    exposed = []
    for process in server.tree.processes():
        with suppress(psutil.NoSuchProcess):
            for each in process.connections():
                address = ipaddress.ip_address(each.laddr.ip.removeprefix("::ffff:"))
                if each.status == psutil.CONN_LISTEN and not address.is_loopback:
                    exposed.append(f"{address}:{each.laddr.port} ({process.name()})")
    return exposed
