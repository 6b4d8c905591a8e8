import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

PASSWORD = "s3cret-Hunter2"


@pytest.fixture(scope="session")
def postgres():
    """The URL of a server of our own, which listens only on a socket in its folder."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    if not any(found):
        pytest.skip("needs PostgreSQL's server: apt-get install postgresql")
    programs = Path(next(filter(None, found))).parent
    # The server refuses to run as root. A socket's path must be short, unlike pytest's folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="pg-") as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call(
            "initdb",
            "-U",
            "analyst",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "-N",
            "-E",
            "UTF8",
        )
        call("pg_ctl", "-l", "log", "-o", f"-k {folder} -c listen_addresses= -F", "-w", "start")
        try:
            yield f"postgresql+psycopg://analyst:{PASSWORD}@/postgres?host={folder}"
        finally:
            call("pg_ctl", "-m", "immediate", "-w", "stop")
