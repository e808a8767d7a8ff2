"""MariaDB. conda-forge has no build of its server, so its version is that of the machine's distribution."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from tests.servers.debian import Packages
from tests.servers.mysql import USERS, MySql
from tests.servers.process import HOST, free_port, listening, run, scratch, serve

PACKAGES = Packages("mariadb", ("mariadb-server-core", "mariadb-client-core"))
SETTINGS = ("--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=OFF", "--innodb-log-file-size=16M")


@contextmanager
def mariadb_server() -> Iterator[MySql]:
    with scratch("mariadb") as folder, free_port() as port:
        base, environment = PACKAGES.fetch() / "usr", PACKAGES.environment()
        options = ["--no-defaults", f"--basedir={base}", f"--datadir={folder}/data", *SETTINGS]
        install = [base / "bin/mariadb-install-db", *options, "--skip-test-db", "--force"]
        run(install, folder, env=environment)
        (folder / "users.sql").write_text(USERS)
        command = [base / "sbin/mariadbd", *options, f"--init-file={folder}/users.sql"]
        command += [f"--bind-address={HOST}", f"--port={port}", "--socket=mariadb.sock"]
        command += ["--user=root"] * (os.geteuid() == 0)
        with serve("MariaDB", command, folder, ready=lambda: listening(port), env=environment):
            yield MySql(port)
