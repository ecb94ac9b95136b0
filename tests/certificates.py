"""Writes new certificates for the tests and the examples. Run it as `certificates.py DIRECTORY`.

Each NAME.pem is a chain, and NAME.key its key. All but the stranger's lead to ca.pem.
"""

import sys
from datetime import datetime
from pathlib import Path

import trustme

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def write(directory):
    directory.mkdir(parents=True, exist_ok=True)
    # RSA is by far the quickest to verify, which counts in a test with thousands of clients.
    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    intermediate = authority.create_child_ca(key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(directory / "ca.pem")
    issued = {
        "server": intermediate.issue_cert(*LOOPBACK),
        "client": authority.issue_cert("alice@example.org", "alice.test", common_name="alice"),
        "elsewhere": authority.issue_cert("elsewhere.test"),
        "expired": authority.issue_cert(*LOOPBACK, not_after=datetime(2020, 1, 1)),
        "stranger": trustme.CA().issue_cert(*LOOPBACK),
    }
    for name, it in issued.items():
        (directory / f"{name}.pem").write_bytes(b"".join(pem.bytes() for pem in it.cert_chain_pems))
        it.private_key_pem.write_to_path(directory / f"{name}.key")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
