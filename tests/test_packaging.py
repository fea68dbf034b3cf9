import configparser
import os
from fnmatch import fnmatch
from pathlib import Path

import doorkeep
from tests.support.server import CHECKOUT


def setup_cfg():
    parser = configparser.ConfigParser()
    parser.read(CHECKOUT / "setup.cfg")
    return parser


def source_files():
    walk = os.walk(CHECKOUT / "doorkeep", followlinks=True)
    files = (Path(folder, name) for folder, _, names in walk for name in names)
    return [path.relative_to(CHECKOUT) for path in files if "__pycache__" not in path.parts]


def test_every_package_on_disk_is_listed():
    on_disk = {".".join(path.parent.parts) for path in source_files() if path.suffix == ".py"}
    assert set(setup_cfg()["options"]["packages"].split()) == on_disk


def test_every_data_file_is_shipped():
    patterns = [
        f"{package.replace('.', '/')}/{pattern.strip()}"
        for package, listed in setup_cfg()["options.package_data"].items()
        for pattern in listed.split(",")
    ]
    for path in source_files():
        assert path.suffix == ".py" or any(fnmatch(str(path), each) for each in patterns), path


def test_every_public_name_can_be_imported():
    assert all(callable(getattr(doorkeep, name)) for name in doorkeep.__all__)


def test_the_image_gets_what_pip_installs_and_nothing_else():
    lines = (CHECKOUT / ".dockerignore").read_text().splitlines()
    folders = setup_cfg()["options"]["package_dir"].split()[2::3]
    needed = {*folders, "LICENSE", "README.md", "pyproject.toml", "setup.cfg"}
    assert "*" in lines
    assert {line[1:] for line in lines if line.startswith("!")} == needed
