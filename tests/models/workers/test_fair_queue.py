from hypothesis import given
from hypothesis import strategies as st

from framelore.models.client import Priority
from framelore.models.workers.queue import MAX_REPLAY_SKIPS, FairQueue

BOUNDED = [priority for priority in Priority if priority != Priority.REPLAY]


def test_a_flood_from_one_owner_drops_only_its_own_calls():
    turns = FairQueue(capacity=3)
    dropped = [turns.add(f"door {number}", Priority.TRACKING, "door") for number in range(3)]
    dropped.append(turns.add("yard", Priority.TRACKING, "yard"))
    assert dropped == [None, None, None, "door 2"]
    assert [turns.take() for _ in range(3)] == ["door 0", "yard", "door 1"]


@given(st.lists(st.tuples(st.sampled_from(BOUNDED), st.sampled_from("abc")), max_size=30), st.integers(1, 10))
def test_every_item_is_taken_in_order_or_counted_as_dropped(entries, capacity):
    turns = FairQueue(capacity)
    items = [(priority, owner, number) for number, (priority, owner) in enumerate(entries)]
    dropped = [out for item in items if (out := turns.add(item, *item[:2]))]
    taken = [turns.take() for _ in range(len(turns))]
    assert (len(taken), turns.dropped) == (min(len(items), capacity), len(dropped))
    assert sorted(taken + dropped) == sorted(items)
    assert [item[0] for item in taken] == sorted(item[0] for item in items)[:capacity]
    for owner in "abc":
        own = [item for item in taken if item[1] == owner]
        assert own == sorted(own)


def test_a_replay_is_never_dropped_and_takes_no_room():
    turns = FairQueue(capacity=1)
    entries = [
        ("film", Priority.REPLAY),
        ("door", Priority.MEMORY),
        ("reel", Priority.REPLAY),
        ("yard", Priority.TRACKING),
    ]
    assert [turns.add(name, priority, name) for name, priority in entries] == [None, None, None, "door"]
    assert list(iter(turns.take, None)) == ["yard", "film", "reel"]


def test_a_replay_gets_a_turn_among_endless_live_calls_but_not_before_a_question():
    turns = FairQueue(capacity=1000)
    for _ in range(3 * MAX_REPLAY_SKIPS):
        turns.add("door", Priority.TRACKING_HIGH, "door")
    for _ in range(2):
        turns.add("film", Priority.REPLAY, "film")
    live = ["door"] * MAX_REPLAY_SKIPS
    assert [turns.take() for _ in live] == live
    turns.add("question", Priority.QUESTION, "")
    assert list(iter(turns.take, None)) == ["question", "film", *live, "film", *live]
