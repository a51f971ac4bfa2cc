"""Where a binary's flash and RAM go, and what each operator and each model costs."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from selbuild.binary.footprint import UNATTRIBUTED, Advice, Bound, Footprint, User
from selbuild.binary.image import readable
from selbuild.binary.packages import Binary
from selbuild.collect import grouped, united
from selbuild.diagnostics import counted, listed
from selbuild.model.memory import by_model, together, uncounted_in
from selbuild.model.selection import Selection, Source, model_names
from selbuild.model.selector import Selector
from selbuild.runtime import Context

_MOST_VARIABLES = 8

# With more than this share of the bytes unattributed, many of a backend's may be among them.
_LITTLE = 0.1


@dataclass(frozen=True)
class ModelRam:
    planned: int
    method: int
    temporary: int
    # The backends and kernels that may allocate more for themselves.
    uncounted: tuple[str, ...]

    @property
    def total(self) -> int:
        return self.planned + self.method + self.temporary


@dataclass(frozen=True)
class Ram:
    # Of `sections`. A stack or a heap counts only if the link gives it one.
    total: int
    sections: Mapping[str, int]
    # The largest.
    variables: Mapping[str, int]
    # The pools of each, which may be among the variables or come from the heap.
    models: Mapping[str, ModelRam]


def ram(binary: Binary, merged: Selector, release: str | None) -> Ram:
    sections: Counter[str] = Counter()
    variables: Counter[str] = Counter()
    for image in binary.images:
        # An object file has a section for each variable.
        sections.update({"variables": image.ram.total()} if image.role == "object" else image.ram)
        variables.update(image.variables)
    largest: Counter[str] = Counter()
    for name, size in variables.most_common(_MOST_VARIABLES):
        largest[readable(name)] += size
    models = {}
    for name, methods in by_model(merged.memory).items():
        pools = together(methods, 8 * binary.images[0].word, release)
        models[name] = ModelRam(pools.planned, pools.method, pools.temporary, uncounted_in(methods))
    ranked = dict(sorted(models.items(), key=lambda item: -item[1].total))
    return Ram(sections.total(), dict(sections.most_common()), dict(largest), ranked)


@dataclass(frozen=True)
class Cost:
    """Of an operator or a backend."""

    own: int
    # What goes only when others do too.
    shared: int
    models: tuple[str, ...]


@dataclass(frozen=True)
class ModelCost:
    # What the binary would lose without it.
    own: int
    # That and all that it shares with other models, but not the runtime.
    reached: int
    # How much of `own` is its file, compiled in.
    embedded: int
    # And how much its nodes alone keep of the backends that it shares.
    nodes: int
    # The operators and backends that no other model uses, largest first.
    alone: tuple[str, ...]
    # Why it may cost more than `own`: a shortfall, or the cases of shared code that only it needs.
    lower_bound: str | None
    # What it needs and the binary lacks.
    missing: tuple[str, ...]


@dataclass(frozen=True)
class Sizes:
    binary: Binary
    footprint: Footprint
    ram: Ram
    # Each of these has the largest first.
    parts: Mapping[str, int]
    operators: Mapping[str, Cost]
    backends: Mapping[str, Cost]
    models: Mapping[str, ModelCost]
    advice: tuple[Advice, ...]
    # Each part by operator, or else by file.
    details: Mapping[str, Mapping[str, int]]

    @property
    def total(self) -> int:
        return sum(self.parts.values())


def sizes(binary: Binary, footprint: Footprint, selection: Selection, context: Context) -> Sizes:
    sources = selection.sources
    groups: Counter[frozenset[User]] = Counter()
    parts: Counter[str] = Counter()
    details: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (part, file, users), size in footprint.shares.items():
        groups[users] += size
        parts[part] += size
        operators = [user.name for user in users if user.kind != "backend"]
        shared = "shared by operators" if operators else "other"
        details[part][operators[0] if len(operators) == 1 else file or shared] += size
    reached = Counter(dict.fromkeys(footprint.users, 0))
    for users, size in groups.items():
        reached.update(dict.fromkeys(users, size))
    needs = _needs(sources, reached, context)
    needed_by = defaultdict(list, grouped((u, model) for model in needs for u in needs[model]))
    own = {user: groups[frozenset([user])] for user in reached}
    ranked = sorted(reached, key=lambda user: (-own[user], user))

    def costs(kind: str) -> dict[str, Cost]:
        chosen = (user for user in ranked if user.kind == kind)
        return {u.name: Cost(own[u], reached[u] - own[u], tuple(needed_by[u])) for u in chosen}

    def lost_without(gone: Collection[User]) -> int:
        return sum(size for users, size in groups.items() if users and users.issubset(gone))

    unused = [user for user in ranked if not needed_by[user]]
    # Where the runtime keeps its own operators though no model calls them, none goes with a model.
    fixed = footprint.built_in if any(u.name in footprint.built_in for u in unused) else frozenset()
    in_common = {user.name for user in reached if len(needed_by[user]) > 1}
    partial = _partial(selection, context, in_common - {name for _, name in footprint.nodes})
    models = {}
    for model, needed in needs.items():
        alone = [u for u in ranked if needed_by[u] == [model] and u.name not in fixed]
        nodes = sum(footprint.nodes.get((model, user.name), 0) for user in needed)
        models[model] = ModelCost(
            own=lost_without(set(alone)) + nodes,
            nodes=nodes,
            reached=sum(size for users, size in groups.items() if not users.isdisjoint(needed)),
            embedded=own.get(User("model", model), 0),
            alone=tuple(user.name for user in alone if user.kind != "model"),
            lower_bound=footprint.shortfall or partial.get(model),
            missing=tuple(sorted(user.name for user in needed if user not in reached)),
        )
    advice = list(footprint.advice)
    is_sure = not footprint.shortfall and parts[UNATTRIBUTED] <= _LITTLE * parts.total()
    bound: Bound = "about" if is_sure else "at least"
    for finding, action, gone in _unused(unused, footprint.built_in, bool(sources)):
        advice.append(Advice(finding, action, lost_without(set(gone)), bound))
    return Sizes(
        binary,
        footprint,
        ram(binary, selection.selector, context.release),
        _largest_first(parts),
        costs("operator"),
        costs("backend"),
        dict(sorted(models.items(), key=lambda item: (-item[1].own, item[0]))),
        tuple(sorted((a for a in advice if a.size), key=lambda a: -a.size)),
        {part: _largest_first(details[part]) for part in _largest_first(parts)},
    )


def _largest_first(found: Mapping[str, int]) -> dict[str, int]:
    return dict(sorted(found.items(), key=lambda item: (-item[1], item[0])))


def _needs(
    sources: Sequence[Source], linked: Collection[User], context: Context
) -> dict[str, set[User]]:
    needs: dict[str, set[User]] = {model: set() for model in model_names(sources)}
    for source in sources:
        for backend in source.selector.delegates:
            nodes = source.selector.nodes(backend).values()
            for model in {m for models in nodes for m in models or model_names([source])}:
                needs.setdefault(model, set()).add(User("backend", backend))
        is_whole = source.selector.include_all_operators
        whole = {u for u in linked if u.kind == "operator" and is_whole}
        for model in model_names([source]):
            needs[model] |= whole | ({User("model", model)} & set(linked))
        for entry, names in context.operators(source):
            if not context.catalog.is_instruction(entry.name):
                for model in source.models_of(entry.name):
                    needs[model].update(User("operator", name) for name in names)
    return needs


def _partial(selection: Selection, context: Context, shared: Collection[str]) -> dict[str, str]:
    """The models that alone need a case inside shared code, which a binary does not set apart."""
    askers: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    build = context.plan(selection).build
    for source in selection.sources:
        for need in context.needs(build, source):
            if need.kernel in shared and need.is_selective:
                users = source.models_of(need.mention)
                for dtype in need.dtypes:
                    askers[f"{dtype.name} in {need.kernel}", ""].update(users)
        for backend in source.selector.delegates.intersection(shared):
            for node in source.selector.nodes(backend):
                askers[f"some nodes of {backend}", node].update(source.models_of(node))
    cases = united((min(users), [case]) for (case, _), users in askers.items() if len(users) == 1)
    return {model: listed(found, 2) for model, found in cases.items()}


def _unused(
    users: Sequence[User], built_in: Collection[str], has_models: bool
) -> Iterator[tuple[str, str, list[User]]]:
    operators = [user for user in users if user.kind == "operator" and has_models]
    ordinary = [user for user in operators if user.name not in built_in]
    finding = f"No input uses {counted(len(ordinary), 'linked operator')}"
    names = listed((user.name for user in ordinary), 3)
    yield finding, f"build with what emit writes, which drops {names}", ordinary
    others = [user for user in operators if user.name in built_in]
    finding = f"No input uses {counted(len(others), 'prim operator')}"
    yield finding, "compile the runtime with the prim header that emit writes", others
    for user in users:
        if user.kind == "backend" and has_models:
            yield f"No input uses {user.name}", "leave it out of the link", [user]
        elif user.kind == "backend":
            yield f"{user.name} is linked", "leave it out if no model is delegated to it", [user]
