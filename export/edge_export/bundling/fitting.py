"""A new bundle against the profile that it is for."""

from dataclasses import dataclass

from edge_decode.bundle import Bundle
from edge_decode.manifest import ProfileEntry
from edge_decode.memory import Needs, needs
from edge_devices.profile import Profile

_LEAST_CONTEXT = 256


@dataclass(frozen=True)
class Fit:
    provider: str
    context: int
    needs: Needs
    profile: Profile

    @property
    def fits(self) -> bool | None:
        """None if the profile has no budget."""
        budget = self.profile.memory_mb
        return None if budget is None else self.needs.total <= budget * 1_000_000

    def __str__(self) -> str:
        line = f"Memory on {self.provider} with a context of {self.context:,}: {self.needs}"
        if self.profile.memory_mb is None:
            return line
        budget = f"the {self.profile.memory_mb:,} MB of {self.profile.name}"
        if self.fits:
            return f"{line}, which fits {budget}"
        room = self.profile.memory_mb * 1_000_000 - self.needs.weights - self.needs.rest
        context = room * self.context // max(self.needs.cache, 1)
        shorter = f"a profile with context = {context}, " if context >= _LEAST_CONTEXT else ""
        return (
            f"{line}, which does NOT fit {budget}. Use {shorter}a lower precision or a smaller "
            "model."
        )


def profile_entry(profile: Profile) -> ProfileEntry:
    return ProfileEntry(profile.name, profile.settings())


def fits(bundle: Bundle, profile: Profile) -> tuple[Fit, ...]:
    """Of the graph for each of the profile's providers."""
    context = bundle.manifest.context
    return tuple(
        Fit(graph.provider, context, needs(bundle, graph, context), profile)
        for graph in bundle.manifest.graphs
        if graph.provider in profile.providers
    )
