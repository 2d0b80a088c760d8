"""Which facts are current, worked out from the facts that are stored.

Each mention of a fact is a record that is never changed by a later one. Mentions that say the same
share a *claim* id, and each lists the claims that it conflicts with. Being current, superseded or
reinforced is derived from those, so arrival order does not matter and forgetting a fact undoes its
effects.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, time

from langchain_memu.domain.records import Item
from langchain_memu.domain.scope import Filter, Scope, across_sessions
from langchain_memu.domain.text import digest
from langchain_memu.ranking.terms import normalise

_CACHED_TIMELINES = 8


def chronological_key(fact: Item) -> tuple[datetime, datetime, int, int, int, str]:
    """Order facts by the last moment that they speak for. Of two in conflict, the later holds.

    That is when a fact was said, unless it tells of a time that was over by then. A start has no
    last day and a plan's lies ahead, so both count from when they were said.
    """
    moment, last_day = fact.said_locally, fact.happened_until
    if last_day and last_day < moment.date():
        moment = datetime.combine(last_day, time.max, moment.tzinfo)
    return moment, fact.said_at, fact.order, fact.position, fact.arrival, fact.id


def summary_id(scope: Scope, category: str) -> str:
    """Return the id of the summary that a fact in this scope and category feeds."""
    return digest("summary", across_sessions(scope), category)


@dataclass(frozen=True)
class Version:
    """Mentions of one claim with the same successor, or none. Reads return only the first."""

    mentions: list[Item]
    successor: Item | None
    """The conflicting fact that superseded them, if any."""

    @property
    def count(self) -> int:
        """How many times it was said."""
        return len({mention.sources or mention.id for mention in self.mentions})

    @property
    def outdated_sources(self) -> list[str]:
        """The sources of the mentions that were superseded or corrected."""
        stale = (fact for fact in self.mentions if self.successor or fact.corrected)
        return [source for fact in stale for source in fact.sources]


@dataclass
class Timeline:
    """The state, for one scope and time, of the facts that repeat or conflict with another."""

    versions: dict[str, Version] = field(default_factory=dict)
    """By the id of their first mention."""
    hidden: set[str] = field(default_factory=set)
    """The mentions that reads leave out: superseded ones, and repeats."""
    outdated: dict[str, int] = field(default_factory=dict)
    """The verbatim items that superseded or corrected facts were taken from, and how many were."""
    stands_for: dict[str, str] = field(default_factory=dict)
    """For each mention, the id of the first mention of its version."""
    by_claim: dict[str, list[Version]] = field(default_factory=dict)

    def with_versions(self, changed: dict[str, list[Version]]) -> "Timeline":
        """Return a copy in which some claims have other versions. Earlier views keep this one."""
        copy = Timeline(**{name: value.copy() for name, value in vars(self).items()})
        for claim in changed:
            for version in copy.by_claim.pop(claim, ()):
                _remove_version(copy, version)
        for claim, versions in changed.items():
            copy.by_claim[claim] = versions
            for version in versions:
                _add_version(copy, version)
        return copy

    def current(self, fact_id: str) -> str:
        """Return the id of the fact that now stands in the place of one. It may be out of scope."""
        while (
            version := self.versions.get(self.stands_for.get(fact_id, ""))
        ) and version.successor:
            fact_id = version.successor.id
        return self.stands_for.get(fact_id, fact_id)


def _add_version(timeline: Timeline, version: Version) -> None:
    ids = [mention.id for mention in version.mentions]
    timeline.versions[ids[0]] = version
    timeline.hidden.update(ids if version.successor else ids[1:])
    timeline.stands_for |= dict.fromkeys(ids, ids[0])
    for source in version.outdated_sources:
        timeline.outdated[source] = timeline.outdated.get(source, 0) + 1


def _remove_version(timeline: Timeline, version: Version) -> None:
    del timeline.versions[version.mentions[0].id]
    for mention in version.mentions:
        timeline.hidden.discard(mention.id)
        del timeline.stands_for[mention.id]
    for source in version.outdated_sources:
        if left := timeline.outdated.pop(source) - 1:
            timeline.outdated[source] = left


@dataclass
class _CachedTimeline:
    changed: set[str]
    """The claims that have changed since it was worked out."""
    timeline: Timeline = field(default_factory=Timeline)
    absent: frozenset[str] = frozenset()


class Facts:
    """The facts of an index, keyed by everything that they are looked up by."""

    def __init__(self) -> None:
        self.last_arrival = 0
        self._by_id: dict[str, Item] = {}
        self._by_key: defaultdict[tuple[str, str], dict[str, Item]] = defaultdict(dict)
        self._rivals: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._linked: set[str] = set()
        self._timelines: dict[tuple[Filter, datetime | None], _CachedTimeline] = {}

    def __iter__(self) -> Iterator[Item]:
        return iter(self._by_id.values())

    def without(self, ids: Collection[str]) -> "Facts":
        """Return a copy that lacks some facts."""
        rest = Facts()
        for fact in self:
            if fact.id not in ids:
                rest.add(fact)
        return rest

    def add(self, fact: Item) -> None:
        """Add a fact."""
        self._by_id[fact.id] = fact
        for key in _keys(fact):
            self._by_key[key][fact.id] = fact
        self.last_arrival = max(self.last_arrival, fact.arrival)
        self._link(fact, +1)

    def remove(self, fact: Item) -> None:
        """Remove a fact."""
        del self._by_id[fact.id]
        for key in _keys(fact):
            del self._by_key[key][fact.id]
        self._link(fact, -1)

    def find(self, by: str, value: str) -> dict[str, Item]:
        """Return by id the facts of one "claim", "source", "context", "resource" or "summary"."""
        return self._by_key.get((by, value), {})

    def of_group(self, scope: Scope) -> Collection[Item]:
        """Return the facts that are reconciled and summarised with those of a scope."""
        return self.find("group", digest(across_sessions(scope))).values()

    def duplicates_of(self, fact: Item) -> Iterable[Item]:
        """Return the facts with the same words and date, in the same scope but for the session."""
        return self.find("wording", _wording_key(fact)).values()

    def duplicate_of(self, fact: Item) -> Item | None:
        """Return one of `duplicates_of`, if there is any."""
        return next(iter(self.duplicates_of(fact)), None)

    def rivals(self, claim: str) -> list[str]:
        """Return the claims that conflict with one."""
        return list(+self._rivals.get(claim, Counter()))

    def timeline(
        self, scope: Filter, as_of: datetime | None, absent: frozenset[str] = frozenset()
    ) -> Timeline:
        """Work out what `scope` sees, as if the items with the ids in `absent` were forgotten.

        A fact outside the scope still supersedes one inside.
        """
        if (scope, as_of) not in self._timelines:
            if len(self._timelines) >= _CACHED_TIMELINES:
                self._timelines.clear()
            self._timelines[scope, as_of] = _CachedTimeline(set(self._linked))
        cached = self._timelines[scope, as_of]
        if absent is not cached.absent:
            for fact_id in (absent ^ cached.absent) & self._by_id.keys():
                cached.changed.update(self._affected_by(self._by_id[fact_id]))
        if cached.changed:
            changed = {c: self._versions(c, scope, as_of, absent) for c in cached.changed}
            cached.timeline = cached.timeline.with_versions(changed)
        cached.changed, cached.absent = set(), absent
        return cached.timeline

    def _versions(
        self, claim: str, scope: Filter, as_of: datetime | None, absent: frozenset[str]
    ) -> list[Version]:
        def mentions_of(claims: list[str]) -> list[Item]:
            facts = (fact for name in claims for fact in self.find("claim", name).values())
            known = (fact for fact in facts if as_of is None or fact.said_at <= as_of)
            return sorted((f for f in known if f.id not in absent), key=chronological_key)

        conflicting = mentions_of(self.rivals(claim))
        # Anyone may have written a document, or dictated a note to an agent.
        spoken = [fact for fact in conflicting if fact.role is not None]
        versions: dict[str | None, Version] = {}
        for fact in mentions_of([claim]):
            if scope.admits(fact.scope):
                rivals = spoken if fact.role == "user" else conflicting
                place = bisect_right(rivals, chronological_key(fact), key=chronological_key)
                successor = rivals[place] if place < len(rivals) else None
                key = successor.id if successor else None
                versions.setdefault(key, Version([], successor)).mentions.append(fact)
        return list(versions.values())

    def _link(self, fact: Item, step: int) -> None:
        for rival in fact.conflicts:
            self._rivals[fact.claim][rival] += step
            self._rivals[rival][fact.claim] += step
        if fact.is_linked:
            self._linked.update((fact.claim, *fact.conflicts))
        for cached in self._timelines.values():
            cached.changed.update(self._affected_by(fact))

    def _affected_by(self, fact: Item) -> list[str]:
        """Return the claims whose versions depend on whether a fact is there."""
        is_linked = fact.claim in self._linked
        return [fact.claim, *fact.conflicts, *self.rivals(fact.claim)] if is_linked else []


def _wording_key(fact: Item) -> str:
    """Return a key that exact duplicates share, ignoring case, spacing and a final full stop."""
    words = "".join(normalise(fact.text).split()).rstrip(".。")
    return digest(across_sessions(fact.scope), fact.name, words, str(fact.happened_at))


def _keys(fact: Item) -> set[tuple[str, str]]:
    return {
        ("claim", fact.claim),
        ("wording", _wording_key(fact)),
        ("resource", fact.resource_id),
        ("group", digest(across_sessions(fact.scope))),
        *(("source", source) for source in fact.sources),
        *(("context", source) for source in fact.context),
        *(("summary", summary_id(fact.scope, name)) for name in fact.categories),
    }
