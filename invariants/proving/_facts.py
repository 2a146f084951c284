"""What is known about the unknowns on one path. It is never contradictory."""

from math import inf

from attrs import Factory, define

from schedref.invariants.proving import _formulas as formulas
from schedref.invariants.proving._formulas import Node

ANY = (-inf, inf)


@define
class Facts:
    # The formulas that were assumed or chosen, in groups that share no unknown.
    groups: dict[frozenset[str], frozenset[Node]] = Factory(dict)
    # The same, and whatever was found to follow from them.
    known: dict[Node, bool] = Factory(lambda: {formulas.TRUE: True, formulas.FALSE: False})
    # The least and greatest value of a term, as far as a single formula tells.
    ranges: dict[Node, tuple[float, float]] = Factory(dict)
    # The place of the option that each choice took.
    chosen: dict[str, int] = Factory(dict)
    # A check has narrowed this path for itself, so the path ends with that check.
    is_narrowed: bool = False

    def copy(self) -> "Facts":
        parts = self.groups.copy(), self.known.copy(), self.ranges.copy(), self.chosen.copy()
        return Facts(*parts, self.is_narrowed)

    @property
    def formulas(self) -> list[Node]:
        return [formula for group in self.groups.values() for formula in group]

    def add(self, formula: Node) -> None:
        for part in formulas.conjuncts(formula):
            if not self._plain_truth(part):
                names, group = part.unknowns, frozenset({part})
                for others in [each for each in self.groups if not each.isdisjoint(names)]:
                    names, group = names | others, group | self.groups.pop(others)
                self.groups[names] = group
                self._note(part, True)
        self._note(formula, True)

    def truth(self, formula: Node) -> bool | None:
        """None if it can go either way."""
        if (truth := self._plain_truth(formula)) is None:
            if not self.allows(formulas.negation(formula)):
                truth = True
            elif not self.allows(formula):
                truth = False
        if truth is not None:
            self._note(formula, truth)
        return truth

    def allows(self, formula: Node) -> bool:
        if (truth := self._plain_truth(formula)) is not None:
            return truth
        names = formula.unknowns
        bearing = (group for others, group in self.groups.items() if not others.isdisjoint(names))
        return formulas.is_possible(frozenset({formula}).union(*bearing))

    def _plain_truth(self, formula: Node) -> bool | None:
        """What can be told without Z3."""
        if formula in self.known:
            return self.known[formula]
        if formula.kind == "not":
            truth = self._plain_truth(formula.parts[0])
            return None if truth is None else not truth
        if formula.kind == "and":
            truths = {self._plain_truth(part) for part in formula.parts}
            return False if False in truths else None if None in truths else True
        term, value = formula.parts
        low, high = self.ranges.get(term, ANY)
        if formula.kind == "at most":
            return True if high <= value else False if low > value else None
        return True if low == high == value else None if low <= value <= high else False

    def _note(self, formula: Node, truth: bool) -> None:
        self.known[formula] = truth
        if formula.kind == "not":
            self._note(formula.parts[0], not truth)
        elif formula.kind in ("at most", "equal"):
            term, value = formula.parts
            low, high = self.ranges.get(term, ANY)
            if formula.kind == "at most":
                low, high = (low, min(high, value)) if truth else (max(low, value + 1), high)
            elif truth:
                low = high = value
            else:
                low, high = low + (low == value), high - (high == value)
            self.ranges[term] = low, high
