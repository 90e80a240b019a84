from framelore.ingest.codec.still_detector import MAX_BACKOFF_SECONDS, ChangeAlarm

LONG_AGO = -100


def test_faint_activity_counts_only_in_two_packets_and_plain_activity_in_one():
    assert not ChangeAlarm().triggers(0, iter([2, 0.3]))
    assert ChangeAlarm().triggers(0, iter([2, 1]))
    assert ChangeAlarm().triggers(0, iter([5, 0.3]))
    assert ChangeAlarm().triggers(0, iter([]))


def test_grain_that_proved_to_be_nothing_is_borne_until_it_is_forgotten():
    alarm = ChangeAlarm()
    assert alarm.triggers(0, iter([1.5, 1.5]))
    assert alarm.may_probe(2, LONG_AGO)
    assert not alarm.triggers(3, iter([1.6, 1.6]))
    assert alarm.triggers(3600, iter([1.6, 1.6]))


def test_an_alarm_that_was_borne_out_leaves_it_as_keen_as_before():
    alarm = ChangeAlarm()
    assert alarm.triggers(0, iter([1.5, 1.5]))
    assert alarm.may_probe(8, changed_at=2)
    assert alarm.triggers(9, iter([1, 1]))


def test_grain_as_strong_as_a_visit_is_never_borne_and_is_probed_ever_more_rarely():
    alarm = ChangeAlarm()
    probed = [
        time for time in range(0, 600, 2) if alarm.may_probe(time, LONG_AGO) and alarm.triggers(time, iter([4, 4]))
    ]
    assert probed[:2] == [0, 2]
    assert probed[-1] - probed[-2] >= MAX_BACKOFF_SECONDS
    assert probed[-1] > 500
