import re
import tomllib
from pathlib import Path
from typing import get_args, get_origin

from pydantic import BaseModel

from adapters.cli.config import Config, load
from bot.commands.reference import reference

ROOT = Path(__file__).parents[1]


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text(encoding="utf-8") == reference()


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [
        page.parent / target
        for page in pages
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    ]

    assert links
    assert [link for link in links if not link.exists()] == []


def keys_of(kind, path=()):
    """Each key under a type, as a path. "*" stands for a table that the operator names."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield (*path, name)
            yield from keys_of(field.annotation, (*path, name))
    else:
        for inner in get_args(kind):
            yield from keys_of(inner, (*path, "*") if get_origin(kind) is dict else path)


def uncommented_example():
    # A secret is shown as "…", so that nobody runs with one that is public.
    text = (
        (ROOT / "config.example.toml")
        .read_text(encoding="utf-8")
        .replace('"…"', '"filled-in-by-the-operator"')
    )
    return re.sub(r"(?m)^# (?=\[[\w.]+\]$|\w+ = )", "", text)


def holds(table, path):
    if not path or not isinstance(table, dict):
        return not path
    return any(holds(inner, path[1:]) for name, inner in table.items() if path[0] in (name, "*"))


def test_every_key_of_the_config_is_explained():
    example = tomllib.loads(uncommented_example())
    spans = re.findall(r"`([^`\n]+)`", (ROOT / "docs/models.md").read_text(encoding="utf-8"))
    of_models = {*spans, *re.findall(r"(\w+) = ", " ".join(spans))}
    keys = list(keys_of(Config))

    assert {("models", "*", "price", "cached_input"), ("work", "mcp", "*", "safe")} <= set(keys)
    missing = [k for k in keys if not holds(example, k) and not (k[0] == "models" and k[-1] in of_models)]
    assert [".".join(key) for key in missing] == []


def test_the_example_config_loads_as_it_is_and_uncommented(tmp_path):
    assert load(ROOT / "config.example.toml").models == {}

    (tmp_path / "config.toml").write_text(uncommented_example(), encoding="utf-8")
    config = load(tmp_path / "config.toml")
    assert config.models["main"].fallback == "ollama"
    assert config.defaults == Config().defaults
    assert config.limits.model_copy(update={"total_monthly_usd": None}) == Config().limits
