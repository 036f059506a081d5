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

    def as_json(self) -> dict:
        target = self.below if self.at_least is None else self.at_least
        met = None
        if self.value is not None and target is not None:
            met = bool(self.value < target if self.at_least is None else self.value >= target)
        return {
            "name": self.name,
            "value": self.value,
            "target": target,
            "met": met,
            "better": "lower" if self.at_least is None else "higher",
            "peer": self.peer,
            "method": self.method,
        }


def speedup(name: str, ours: float, theirs: float, target: float | None, method: str) -> Figure:
    peer = {"lacuna_seconds": ours, "peer_seconds": float(theirs)}
    return Figure(name, float(theirs / ours), method, at_least=target, peer=peer)
