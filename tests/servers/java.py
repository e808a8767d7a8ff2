"""The Java that every JVM here runs on, whatever the machine has."""

import os
from collections.abc import Iterable
from pathlib import Path

from tests.servers.cache import cached
from tests.servers.conda import Programs
from tests.servers.process import run

JAVA = Programs("java", ("openjdk==17.0.18", "maven==3.9.16"))

# These JVMs are short-lived and share few cores, so the optimising compiler and collector threads only cost time.
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")
# With the flag for IPv4, a listener on 127.0.0.1 and a client of "localhost" always meet.
PREDICTABLE = ("-Duser.timezone=UTC", "-Dfile.encoding=UTF-8", "-Djava.net.preferIPv4Stack=true")
AGENT_SOURCE = Path(__file__).with_name("Loopback.java")
OPEN_ASM = "--add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED"


def environment() -> dict[str, str]:
    # The locale decides how Java encodes file names.
    return {"JAVA_HOME": str(JAVA.fetch() / "lib/jvm"), "LC_ALL": "C.UTF-8"}


def flags(folder: Path) -> list[str]:
    """The flags for any JVM, which keeps its temporary files in `folder`."""
    logging = Path(__file__).with_name("log4j2.properties")
    return [*QUICK_START, *PREDICTABLE, f"-Djava.io.tmpdir={folder}", f"-Dlog4j.configurationFile={logging}"]


def command(main: str, class_path: Iterable[Path], folder: Path) -> list[str]:
    """The command that runs the class `main` in a JVM that can listen on loopback only."""
    agent = cached("loopback-agent", AGENT_SOURCE.read_text(), _build_agent) / "agent.jar"
    path = os.pathsep.join(map(str, class_path))
    return [_tool("java"), *flags(folder), OPEN_ASM, f"-javaagent:{agent}", "-cp", path, main]


def _build_agent(folder: Path) -> None:
    (folder / "manifest").write_text("Premain-Class: Loopback\nCan-Retransform-Classes: true\n")
    run([_tool("javac"), OPEN_ASM, "-d", "classes", AGENT_SOURCE], folder)
    run([_tool("jar"), "--create", "--file=agent.jar", "--manifest=manifest", "-C", "classes", "."], folder)


def _tool(name: str) -> str:
    return str(JAVA.fetch() / "lib/jvm/bin" / name)
