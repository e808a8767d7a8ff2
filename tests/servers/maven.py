"""Jars by their Maven coordinates."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.servers import java, truststore
from tests.servers.cache import ROOT, cached
from tests.servers.process import ServerError

FLAGS = (
    "--batch-mode",
    "--no-transfer-progress",
    # By default Maven asks for one POM at a time, and that wait is most of a cold fetch.
    "-Daether.dependencyCollector.impl=bf",
    "-Daether.dependencyCollector.bf.threads=16",
    "-Daether.connector.basic.threads=16",
    # Several runs of Maven share the local repository.
    "-Daether.syncContext.named.factory=file-lock",
    "-Daether.syncContext.named.nameMapper=file-gav",
    "-Daether.syncContext.named.time=600",
    # Old POMs name repositories of their own, which are gone or not to be trusted.
    "--ignore-transitive-repositories",
)


@dataclass(frozen=True)
class Jars:
    """`coordinates` are `group:artifact:version`. `without` are `group:artifact` of dependencies, where `*` is any."""

    name: str
    coordinates: tuple[str, ...]
    without: tuple[str, ...] = ()

    def fetch(self) -> list[Path]:
        """Return the jars and their run-time dependencies, in class path order."""
        folder = cached(self.name, self._pom(), self._download)
        return [Path(jar) for jar in (folder / "classpath").read_text().split(os.pathsep)]

    def _download(self, folder: Path) -> None:
        (folder / "pom.xml").write_text(self._pom())
        options = [*java.QUICK_START, *truststore.java_flags(folder), os.environ.get("MAVEN_OPTS", "")]
        result = subprocess.run(
            [
                java.JAVA.fetch() / "bin/mvn",
                *FLAGS,
                f"-Dmaven.repo.local={ROOT / 'maven-repository'}",
                "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath",
                "-DincludeScope=runtime",
                "-Dmdep.outputFile=classpath",
            ],
            cwd=folder,
            env=os.environ | java.environment() | {"MAVEN_OPTS": " ".join(options)},
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise ServerError(f"Maven could not fetch {self.name}:\n{result.stdout[-4000:]}{result.stderr[-1000:]}")

    def _pom(self) -> str:
        exclusions = "".join(f"<exclusion>{_elements(name)}</exclusion>" for name in self.without)
        dependencies = "".join(
            f"<dependency>{_elements(coordinate)}<exclusions>{exclusions}</exclusions></dependency>"
            for coordinate in self.coordinates
        )
        return (
            f"<project><modelVersion>4.0.0</modelVersion>{_elements(f'catalift:{self.name}:0')}"
            f"<dependencies>{dependencies}</dependencies></project>"
        )


def _elements(coordinate: str) -> str:
    parts = zip(("groupId", "artifactId", "version"), coordinate.split(":"), strict=False)
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in parts)
