"""One measured figure and its target."""

from dataclasses import dataclass, field


@dataclass
class Figure:
    name: str
    value: float | None  # None where this machine cannot measure it
    method: str
    at_least: float | None = None
    below: float | None = None
    peer: dict[str, float] = field(default_factory=dict)
    profile: dict[str, float] = field(default_factory=dict)  # where the time goes

    def as_json(self) -> dict:
        target = self.below if self.at_least is None else self.at_least
        met = None
        if self.value is not None and target is not None:
            met = bool(
                (self.at_least is None or self.value >= self.at_least)
                and (self.below is None or self.value < self.below)
            )
        return {
            "name": self.name,
            "value": self.value,
            "target": target,
            "met": met,
            "better": self._better(),
            "peer": self.peer,
            "method": self.method,
            "profile": self.profile,
        }

    def _better(self) -> str:
        if self.at_least is None:
            return "lower"
        return "higher" if self.below is None else f"from the target to {self.below}"


def speedup(
    name: str,
    ours: float,
    theirs: float,
    target: float | None,
    method: str,
    profile: dict | None = None,
) -> Figure:
    peer = {"lacuna_seconds": ours, "peer_seconds": float(theirs)}
    return Figure(
        name, float(theirs / ours), method, at_least=target, peer=peer, profile=profile or {}
    )
