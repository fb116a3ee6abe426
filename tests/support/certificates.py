"""Certificates as a probe records them."""

import base64
from datetime import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_KEY = ec.derive_private_key(7, ec.SECP256R1())


def chain(name, issuer="Harbour Trust", years=(2024, 2025)):
    """`peer_certificates` for one name. With no issuer, the certificate signs itself."""
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signer = x509.Name([x509.NameAttribute(x509.NameOID.ORGANIZATION_NAME, issuer)]) if issuer else subject
    first, last = (datetime(year, 1, 1) for year in years)
    builder = x509.CertificateBuilder(signer, subject, _KEY.public_key(), 1, first, last)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
    der = builder.sign(_KEY, hashes.SHA256()).public_bytes(serialization.Encoding.DER)
    return [{"format": "base64", "data": base64.b64encode(der).decode()}]
