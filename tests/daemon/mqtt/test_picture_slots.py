from framelore.daemon.mqtt.picture_slots import HOLD_SECONDS, SLOTS, PictureSlots


def test_in_a_flood_an_alert_gets_no_picture_rather_than_the_slot_of_another():
    slots = PictureSlots()
    assert [slots.take(f"alert {slot}", slot) for slot in SLOTS] == list(SLOTS)
    assert slots.take("one too many", HOLD_SECONDS) is None
    assert slots.take("alert 1", HOLD_SECONDS) == 1, "an update keeps the slot, and holds it anew"
    assert [slots.take(name, HOLD_SECONDS + 2) for name in ("later", "too soon")] == [2, None]
