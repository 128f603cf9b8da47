"""The distribution's metadata files, made from pyproject.toml.

As a program: metadata.py PYPROJECT FOLDER writes them into FOLDER.
"""

import sys
import tomllib
from pathlib import Path
from typing import Any

Project = dict[str, Any]


def read_project(pyproject: Path) -> Project:
    return tomllib.loads(pyproject.read_text())["project"]


def core_metadata(project: Project, description: str = "") -> str:
    fields = [
        ("Metadata-Version", "2.4"),
        ("Name", project["name"]),
        ("Version", project["version"]),
        ("Summary", project["description"]),
        ("License-Expression", project["license"]),
        *(("License-File", path) for path in project["license-files"]),
        ("Requires-Python", project["requires-python"]),
        *(("Requires-Dist", requirement) for requirement in project["dependencies"]),
    ]
    for extra, requirements in project["optional-dependencies"].items():
        fields.append(("Provides-Extra", extra))
        fields += [("Requires-Dist", f'{requirement}; extra == "{extra}"') for requirement in requirements]
    fields.append(("Description-Content-Type", "text/markdown"))
    return "".join(f"{name}: {value}\n" for name, value in fields) + "\n" + description


def write_metadata(project: Project, folder: Path, description: str = "") -> None:
    groups = {**project["entry-points"], "console_scripts": project.get("scripts", {})}
    entry_points = "\n".join(
        f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in entries.items())
        for group, entries in groups.items()
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "METADATA").write_text(core_metadata(project, description), encoding="utf-8")
    (folder / "entry_points.txt").write_text(entry_points)


if __name__ == "__main__":
    write_metadata(read_project(Path(sys.argv[1])), Path(sys.argv[2]))
