"""Options and output that the commands share."""

import codecs
import json
import os
import sys
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from langchain_memu.cli import values
from langchain_memu.domain.errors import MemuError
from langchain_memu.domain.text import printable

Command = Callable[..., None]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
metadata_option = click.option(
    "--metadata",
    metavar="KEY=VALUE",
    multiple=True,
    callback=lambda _context, _option, given: values.metadata(given),
    help="Keep this with each item. Repeatable. 3, 0.5, true and false are not read as text.",
)
expiry_option = click.option("--expires-at", metavar="TIME", help="When it stops being read.")
filter_option = click.option(
    "--filter",
    metavar="JSON",
    multiple=True,
    callback=lambda _context, _option, given: values.conditions(given),
    help='Only the items that match, as in \'{"metadata.project": "apollo"}\'. Repeatable.',
)
limit_option = click.option("--limit", type=click.IntRange(min=1), help="The most to show.")
offset_option = click.option(
    "--offset", type=click.IntRange(min=0), default=0, help="How many to skip."
)


_embeddings_option = click.option(
    "--embeddings",
    metavar="MODEL",
    help="multilingual, or an ONNX embedder's name or folder.",
)


def place_options(command: Command) -> Command:
    """Add `--path` and `--url`. A `--path` that was typed wins over `MEMU_URL`."""

    @wraps(command)
    def run(url: str | None, **arguments: Any) -> None:
        source = click.get_current_context().get_parameter_source
        typed = [name for name in ("path", "url") if source(name) is ParameterSource.COMMANDLINE]
        command(url=None if typed == ["path"] else url, **arguments)

    url = click.option("--url", envvar="MEMU_URL", help="A Chroma server, in place of --path.")
    path = click.option(
        "--path",
        type=click.Path(file_okay=False),
        default="./memory",
        show_default=True,
        envvar="MEMU_PATH",
        help="The store's directory.",
    )
    return path(url(run))


def embedder_options(command: Command) -> Command:
    """Add `--embeddings` and `--embeddings-from`, which `named_embeddings` reads."""
    imported = click.option(
        "--embeddings-from",
        metavar="MODULE:NAME",
        help="A LangChain Embeddings object to import, in place of --embeddings.",
    )
    return _embeddings_option(imported(command))


def named_embeddings(embeddings: str | None, embeddings_from: str | None) -> object:
    """Return the model that the options name, or `None`."""
    if embeddings and embeddings_from:
        raise click.UsageError("Give either --embeddings or --embeddings-from.")
    return values.imported(embeddings_from) if embeddings_from else embeddings or None


def _reranker_options(command: Command) -> Command:
    default = click.option("--rerank", is_flag=True, help="Rerank with a local cross-encoder.")
    named = click.option(
        "--reranker", metavar="MODEL", help="Rerank with this ONNX cross-encoder's name or folder."
    )
    return default(named(command))


def _loaded_reranker(model: str | None) -> Any:
    """A model that cannot load stops the command, where a retrieval would only warn."""
    from langchain_core.documents import Document

    from langchain_memu.models.local_reranker import LocalReranker

    reranker = LocalReranker(model) if model else LocalReranker()
    reranker.compress_documents([Document("Ready.")], "Ready?")
    return reranker


class Commands(click.Group):
    """Shows our errors as one message instead of a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        """Run the chosen command."""
        try:
            return super().invoke(ctx)
        except MemuError as error:
            raise click.ClickException(printable(str(error))) from error


def with_service(*, creates: bool = False, searches: bool = False) -> Callable[[Command], Command]:
    """Add the options that describe a service, and pass the open service as `service`."""

    def decorate(command: Command) -> Command:
        @place_options
        @_embeddings_option
        @click.option("--llm", metavar="MODEL", help="A chat model. Its key is OPENAI_API_KEY.")
        @click.option("--llm-url", help="An OpenAI-compatible server. Its key is MEMU_LLM_KEY.")
        @click.option("--timezone", default="UTC", help="The zone of times without an offset.")
        @click.option(
            "--retention-days",
            type=click.FloatRange(min=0, min_open=True),
            metavar="DAYS",
            envvar="MEMU_RETENTION_DAYS",
            help="Items expire this long after they were said. Writes and purge delete them.",
        )
        @click.option(
            "--redact",
            metavar="MODULE:NAME",
            envvar="MEMU_REDACT",
            help="A function that edits text before it is embedded, stored or sent to a model.",
        )
        @wraps(command)
        def run(
            path: str,
            url: str | None,
            embeddings: str | None,
            llm: str | None,
            llm_url: str | None,
            timezone: str,
            retention_days: float | None,
            redact: str | None,
            rerank: bool = False,
            reranker: str | None = None,
            **arguments: Any,
        ) -> None:
            if not (creates or url or Path(path).expanduser().exists()):
                raise click.ClickException(f"There is no store in {path}. Name one with --path.")
            from langchain_memu.service import MemoryService

            store = {"provider": "chroma"} | ({"url": url} if url else {"path": path})
            endpoint = {"base_url": llm_url, "api_key": os.environ.get("MEMU_LLM_KEY")}
            with MemoryService(
                llm=llm,
                llm_profiles={"default": endpoint} if llm_url else None,
                embeddings=embeddings,
                reranker=_loaded_reranker(reranker) if rerank or reranker else None,
                database_config={"metadata_store": store},
                memorize_config={"retention_days": retention_days},
                redact=None if redact is None else values.function(redact),
                timezone=timezone,
            ) as service:
                command(service=service, **arguments)

        return _reranker_options(run) if searches else run

    return decorate


def with_scope(command: Command) -> Command:
    """Add `--user`, `--agent` and `--session`, and pass them as `scope`."""

    @click.option("--user", required=True, metavar="ID", help="Whose memory this is.")
    @click.option("--agent", metavar="ID", help="Narrow the scope to one agent.")
    @click.option("--session", metavar="ID", help="Narrow the scope to one session.")
    @wraps(command)
    def run(user: str, agent: str | None, session: str | None, **arguments: Any) -> None:
        given = {"user_id": user, "agent_id": agent, "session_id": session}
        command(
            scope={key: value for key, value in given.items() if value is not None}, **arguments
        )

    return run


def say(text: str, *, err: bool = False) -> None:
    """Print a user's words, escaping control characters and what the output cannot encode."""
    encoding = _output_encoding()
    click.echo(printable(text).encode(encoding, "backslashreplace").decode(encoding), err=err)


def say_json(value: object) -> None:
    """Print JSON, with control characters escaped. Unless the output is UTF-8, it is ASCII."""
    say(json.dumps(value, ensure_ascii=_output_encoding() != "utf-8", indent=2))


def _output_encoding() -> str:
    name = codecs.lookup(getattr(sys.stdout, "encoding", None) or "utf-8").name
    return "utf-8" if name == "ascii" else name  # Click takes ASCII for a misconfigured locale.


def warn(warnings: Iterable[str]) -> None:
    """Print warnings on standard error."""
    for warning in warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)


def say_item(item: dict[str, Any], *, as_json: bool) -> None:
    """Print one item with its id, and whether it is pinned if it says."""
    if as_json:
        say_json(item)
        return
    say_results([item], ids=True)
    if "pinned" in item:
        say("  pinned" if item["pinned"] else "  not pinned")


def say_results(results: list[dict[str, Any]], *, ids: bool = False) -> None:
    """Print categories, items or resources, one a line."""
    for result in results:
        say(record_line(result, ids=ids))
    if not results:
        say("Nothing found.")


def record_line(record: dict[str, Any], *, ids: bool) -> str:
    """Return a category, an item or a resource as one line."""
    from langchain_memu.dicts import parse_record
    from langchain_memu.retrieve.block import plain_line

    result = parse_record(record)
    score = "" if result.score is None else f"{result.score:6.2f}  "
    text = " ".join(plain_line(result).split())
    return f"{result.id + '  ' if ids else ''}{score}{text}{line_ending(record)}"


def line_ending(record: dict[str, Any]) -> str:
    """Return what follows an item's text on its line: its metadata and its expiry, if any."""
    from langchain_memu.retrieve.block import quoted

    metadata, expires_at = record.get("metadata", {}), record.get("expires_at")
    pairs = (
        f"{quoted(key)}: {quoted(value) if isinstance(value, str) else json.dumps(value)}"
        for key, value in metadata.items()
    )
    tags = f"  {{{', '.join(pairs)}}}" if metadata else ""
    return f"{tags}  expires {expires_at}" if expires_at else tags
