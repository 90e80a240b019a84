"""Seeded examples for a property that needs an event loop, a store or a server, which are set up only once."""

from hypothesis import Phase, given, settings


def examples(strategy, count):
    drawn = []

    @settings(max_examples=count, phases=[Phase.generate])
    @given(strategy)
    def draw(example):
        drawn.append(example)

    draw()
    return drawn
