"""A Kerberos realm: MIT's KDC."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.servers.conda import Programs
from tests.servers.process import HOST, free_port, listening, run, scratch, serve

PYTHON = "{}.{}".format(*sys.version_info)
# PyPI has no Linux wheel of gssapi, and building it takes a compiler and Kerberos's headers.
PROGRAMS = Programs("kerberos", ("krb5==1.22.2", "python-gssapi==1.11.1", f"python {PYTHON}.*"))
REALM = "CATALIFT.TEST"
SETTINGS = """
[libdefaults]
    default_realm = {realm}
    dns_lookup_kdc = false
    dns_lookup_realm = false
    dns_canonicalize_hostname = false
    rdns = false
    udp_preference_limit = 1
[realms]
    {realm} = {{
        kdc = {address}
        kdc_listen = ""
        kdc_tcp_listen = {address}
        database_name = {folder}/principals
        key_stash_file = {folder}/stash
    }}
"""


def gssapi_folder() -> Path:
    """The folder from which ``gssapi`` can be imported."""
    return PROGRAMS.fetch() / f"lib/python{PYTHON}/site-packages"


@dataclass(frozen=True)
class Realm:
    folder: Path

    @property
    def settings(self) -> Path:
        return self.folder / "krb5.conf"

    @property
    def environment(self) -> dict[str, str]:
        return {"KRB5_CONFIG": str(self.settings), "KRB5_KDC_PROFILE": str(self.settings)}

    def add(self, name: str) -> Path:
        """Create a principal, and return its keytab."""
        keytab = self.folder / f"{name.replace('/', '-')}.keytab"
        for query in f"addprinc -randkey {name}", f"ktadd -k {keytab} {name}":
            self.run("sbin/kadmin.local", "-q", query)
        return keytab

    def sign_in(self, name: str, keytab: Path, cache: Path) -> None:
        self.run("bin/kinit", "-k", "-t", keytab, "-c", cache, name)

    def run(self, program: str, *arguments: str | Path) -> None:
        run([PROGRAMS.fetch() / program, *arguments], self.folder, env=self.environment)


@contextmanager
def kerberos_realm() -> Iterator[Realm]:
    with scratch("kerberos") as folder, free_port() as port:
        realm = Realm(folder)
        realm.settings.write_text(SETTINGS.format(realm=REALM, address=f"{HOST}:{port}", folder=folder))
        realm.run("sbin/kdb5_util", "create", "-s", "-P", "master-password")
        command = [PROGRAMS.fetch() / "sbin/krb5kdc", "-n"]
        with serve("The KDC", command, folder, ready=lambda: listening(port), env=realm.environment):
            yield realm
