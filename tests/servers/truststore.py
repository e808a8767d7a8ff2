"""The machine's trusted certificates, in the form that Java reads.

A downloaded Java has a list of its own, which lacks the authority of a company's proxy or mirror.
"""

import ssl
import struct
from pathlib import Path

JKS_MAGIC, JKS_VERSION, TRUSTED_CERTIFICATE = 0xFEEDFEED, 2, 2


def java_flags(folder: Path) -> list[str]:
    certificates = ssl.create_default_context().get_ca_certs(binary_form=True)
    if not certificates:
        return []
    # Java looks for the closing checksum only when it is given a password.
    store = struct.pack(">III", JKS_MAGIC, JKS_VERSION, len(certificates))
    for alias, certificate in enumerate(certificates):
        store += struct.pack(">I", TRUSTED_CERTIFICATE) + _text(str(alias)) + struct.pack(">Q", 0)
        store += _text("X.509") + struct.pack(">I", len(certificate)) + certificate
    path = folder / "truststore.jks"
    path.write_bytes(store)
    return [f"-Djavax.net.ssl.trustStore={path}", "-Djavax.net.ssl.trustStoreType=JKS"]


def _text(value: str) -> bytes:
    return struct.pack(">H", len(value)) + value.encode()
