"""A real kube-apiserver and its etcd on loopback, with a kubeconfig of their own."""

import json
import secrets
import subprocess
from contextlib import ExitStack, contextmanager

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from blocksight.core.ports import free_ports
from support.polling import listens, wait_until
from support.programs import require_program


class Kubectl:
    def __init__(self, folder, port, token):
        cluster = {
            "server": f"https://127.0.0.1:{port}",
            "certificate-authority": str(folder / "certificates" / "apiserver.crt"),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        self._command = [
            require_program("kubectl", "kubectl"),
            f"--kubeconfig={folder / 'kubeconfig'}",
            f"--cache-dir={folder / 'cache'}",
        ]

    def run(self, *arguments, objects=()):
        text = "\n".join(map(json.dumps, objects))
        return subprocess.run([*self._command, *arguments], input=text, capture_output=True, text=True)

    def require(self, *arguments, objects=()):
        done = self.run(*arguments, objects=objects)
        assert done.returncode == 0, done.stderr
        return done.stdout


def _write_signing_key(path):
    key = ec.generate_private_key(ec.SECP256R1())
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    path.write_bytes(key.private_bytes(*pem, serialization.NoEncryption()))


@contextmanager
def api_server(folder):
    etcd = require_program("etcd", "etcd")
    server = require_program("kube-apiserver", "kubernetes-server")
    port, client_port, peer_port = free_ports(3)
    clients, peers = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
    token = secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    _write_signing_key(folder / "signing.key")
    kubectl = Kubectl(folder, port, token)

    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("wb"))

        def start(program, flags, is_ready):
            command = [program, *(f"--{name}={value}" for name, value in flags.items())]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))
            stack.callback(process.kill)
            wait_until(lambda: process.poll() is not None or is_ready(), program, 240)
            assert process.poll() is None, (folder / "log").read_text()[-3000:]

        etcd_flags = {
            "data-dir": "etcd",
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
        }
        start(etcd, etcd_flags, lambda: listens(client_port))
        server_flags = {
            "etcd-servers": clients,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            "cert-dir": "certificates",
            "token-auth-file": "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": "test",
            "service-account-key-file": "signing.key",
            "service-account-signing-key-file": "signing.key",
            "service-cluster-ip-range": "10.0.0.0/24",
            "endpoint-reconciler-type": "none",
            # No controller runs to create each namespace's default account.
            "disable-admission-plugins": "ServiceAccount",
        }
        start(
            server, server_flags, lambda: listens(port) and kubectl.run("get", "--raw=/readyz").stdout == "ok"
        )
        yield kubectl
