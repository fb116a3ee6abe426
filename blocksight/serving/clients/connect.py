"""Picks the client for a protocol."""

from blocksight.serving.clients.address import Address
from blocksight.serving.clients.client import Client


def open_client(protocol: str, address: Address) -> Client:
    """Call it in the event loop that will use it. The imports are late, since REST must not need grpcio."""
    if protocol == "grpc-v2":
        from blocksight.serving.clients.grpc_client import GrpcClient

        return GrpcClient(address)
    from blocksight.serving.clients.rest_client import RestClient

    return RestClient(address)
