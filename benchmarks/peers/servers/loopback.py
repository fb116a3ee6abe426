"""KServe and Ray Serve bind gRPC to every interface, and have no setting for it."""


def keep_grpc_on_loopback():
    from grpc.aio._server import Server

    bind = Server.add_insecure_port
    Server.add_insecure_port = lambda server, address: bind(server, address.replace("[::]:", "127.0.0.1:"))
