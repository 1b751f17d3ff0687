# SPDX-License-Identifier: GPL-3.0-or-later
"""Where the user gets packages from, by their pip and uv settings, as options for our pip."""

import ast
import os
import re
import sys
import tomllib
from pathlib import Path
from typing import Any

Settings = dict[str, str]
# Others, such as `user` and `target`, would send the packages out of the environment.
_HONOURED = {
    *("index-url", "extra-index-url", "no-index", "find-links", "constraint", "uploaded-prior-to"),
    *("trusted-host", "cert", "client-cert", "proxy", "keyring-provider"),
    *("timeout", "default-timeout", "retries", "cache-dir", "no-cache-dir"),
}
_UV_VARIABLES = {
    "UV_INDEX_URL": "index-url",
    "UV_DEFAULT_INDEX": "index-url",
    "UV_EXTRA_INDEX_URL": "extra-index-url",
    "UV_INDEX": "extra-index-url",
    "UV_FIND_LINKS": "find-links",
    "UV_INSECURE_HOST": "trusted-host",
}


def users_settings(listing: str) -> Settings:
    """`listing` is what `pip config list` printed. Where both name a main index, pip's wins."""
    settings: Settings = {}
    for key, value in [*_uv_settings(), *_pip_settings(listing).items()]:
        several = key in settings and key not in ("index-url", "no-index")
        settings[key] = f"{settings[key]} {value}" if several else value
    return settings


def replaces_pypi(settings: Settings) -> bool:
    """Whoever has set that up does not expect requests to other sites."""
    return "index-url" in settings or settings.get("no-index", "").lower() in ("1", "true", "yes", "on")


def pip_variables(settings: Settings) -> dict[str, str]:
    """This process's environment, in which pip sees these settings and no others."""
    others = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    ours = {f"PIP_{key.upper().replace('-', '_')}": value for key, value in settings.items()}
    return others | ours | {"PIP_CONFIG_FILE": os.devnull}


def _pip_settings(listing: str) -> Settings:
    lines = re.findall(r"^(global|install|:env:)\.([\w-]+)=(.+)$", listing, re.MULTILINE)
    lines.sort(key=lambda line: ("global", "install", ":env:").index(line[0]))
    values = [(key, ast.literal_eval(text)) for _, key, text in lines if key in _HONOURED]
    return {key: value for key, value in values if value}


def _uv_settings() -> list[tuple[str, str]]:
    """The weakest first."""
    found = []
    for path in _uv_files():
        try:
            table = tomllib.loads(path.read_text("utf-8-sig"))
        except FileNotFoundError:
            continue
        except ValueError as error:
            raise ValueError(f"Cannot read uv's settings in {path}: {error}.") from error
        found += _uv_table(table, path.parent) + _uv_table(table.get("pip", {}), path.parent)
    for name, key in _UV_VARIABLES.items():
        values = os.environ.get(name, "").split("," if key == "find-links" else None)
        found += [(key, _address(key, re.sub(r"^[\w.-]+=", "", each), Path())) for each in values if each]
    return found


def _uv_files() -> list[Path]:
    if os.environ.get("UV_NO_CONFIG"):
        return []
    if named := os.environ.get("UV_CONFIG_FILE"):
        return [Path(named)]
    if sys.platform == "win32":
        folders = [os.environ["PROGRAMDATA"], os.environ["APPDATA"]]
    else:
        folders = ["/etc", "/etc/xdg", os.environ.get("XDG_CONFIG_HOME") or f"{Path.home()}/.config"]
    return [Path(folder, "uv", "uv.toml") for folder in folders]


def _uv_table(table: dict[str, Any], folder: Path) -> list[tuple[str, str]]:
    found = [("index-url", table["index-url"])] if "index-url" in table else []
    found += [(key, each) for key in ("extra-index-url", "find-links") for each in table.get(key, [])]
    found += [("trusted-host", each) for each in table.get("allow-insecure-host", [])]
    for index in table.get("index", []):
        if not index.get("explicit"):
            listed = "index-url" if index.get("default") else "extra-index-url"
            found.append(("find-links" if index.get("format") == "flat" else listed, index["url"]))
    closed = [("no-index", "1")] if table.get("no-index") else []
    return [(key, _address(key, value, folder)) for key, value in found] + closed


def _address(key: str, value: str, folder: Path) -> str:
    """Paths become URLs, since pip splits its variables at spaces."""
    if key == "trusted-host":
        return value.rpartition("://")[2]
    return value if "://" in value else (folder / value).absolute().as_uri()
