from schedref.invariants.law import LawBook, Level


def test_a_law_is_named_and_told_by_its_function_unless_those_are_given():
    book = LawBook("gate")

    @book.must(needs=["limit"])
    def within_limit(event):
        """No more are inside
        than the limit.
        """

    @book.should("fair", "All get in.", ground="Its manual.")
    def another_name(event):
        """Other words."""

    assert [(one.name, one.level, one.meaning, one.ground, one.needs) for one in book] == [
        (
            "gate.within-limit",
            Level.MUST,
            "No more are inside than the limit.",
            "Our own promise.",
            {"limit"},
        ),
        ("gate.fair", Level.SHOULD, "All get in.", "Its manual.", set()),
    ]
