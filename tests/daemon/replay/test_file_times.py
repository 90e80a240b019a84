from datetime import UTC, datetime
from pathlib import PurePath

import pytest

from framelore.daemon.replay.file_times import named_time

NOW = datetime(2026, 6, 1, tzinfo=UTC)
LOCAL, IN_UTC = "2026-03-14T18:05:09", "2026-03-14T18:05:09Z"
NAMES = {
    "NVR_ch1_main_20260314180509_20260314180521.mp4": LOCAL,
    "Front Door_01_20260314180509.mp4": LOCAL,
    "RecM01_20260314_180509_180541_6D28808_1A468F9.mp4": LOCAL,
    "192.168.1.64_01_20260314180509250.mp4": LOCAL + ".250",
    "VID_20260314_180509.mp4": LOCAL,
    "2026_0314_180509_001F.MP4": LOCAL,
    "NO20260314-180509-000123F.MP4": LOCAL,
    "cam-20260314-180509-0100.mp4": LOCAL,
    "REC_2026_03_14_18_05_09_F.MP4": LOCAL,
    "FILE260314-180509F.MOV": LOCAL,
    "A260314_180509_180521.264": LOCAL,
    "2026-03-14_18-05-09-front.mp4": LOCAL,
    "vlc-record-2026-03-14-18h05m09s-door.ts": LOCAL,
    "Screen Recording 2026-03-14 at 6.05.09\N{NARROW NO-BREAK SPACE}PM.mov": LOCAL,
    "2026年03月14日18时05分09秒.mp4": LOCAL,
    "ScreenRecording_03-14-2026 18-05-09_1.MP4": LOCAL,
    "Hof 14.03.2026 18.05.09.avi": LOCAL,
    "door 2026-03-14 18-05.mkv": "2026-03-14T18:05:00",
    "door_20260314T180509Z.mp4": IN_UTC,
    "2026-03-14T18:05:09+01:00.mp4": LOCAL + "+01:00",
    "20260314T180509-0500.mp4": LOCAL + "-05:00",
    "G4 Pro 3-14-2026, 18.05.09 GMT+1 - 3-14-2026, 18.06.00 GMT+1.mp4": LOCAL + "+01:00",
    "PXL_20260314_180509500.mp4": LOCAL + ".5Z",
    "GMT20260314-180509_Recording.m4a": IN_UTC,
    "2026-03-14T18-05-09+05-30.mp4": LOCAL + "+05:30",
    "2026-03-14T18_05_09-05_00.mp4": LOCAL + "-05:00",
    "2026-03-14T18-00-09-08-00-21.mp4": "2026-03-14T18:00:09",
    "2026-03-14 18:05:09 -0500.mp4": LOCAL + "-05:00",
    "2026-03-14T18:05:09.5Z.mp4": LOCAL + ".5Z",
    "192.168.1.64_01_2026031418050925.mp4": LOCAL + ".25",
    "Grabación 2026-03-14 a la(s) 6.05.09 p. m..mov": LOCAL,
    "door 2026-03-14 (18-05-09).mp4": LOCAL,
    "2026-3-14_18-05-09.mp4": LOCAL,
    "2026年3月14日 18時05分09秒.mp4": LOCAL,
    "14-Mar-2026 18-05-09.mp4": LOCAL,
    "cam 2 March 14, 2026 at 6.05.09 PM.mp4": LOCAL,
    "2026-Mar-14_180509.mp4": LOCAL,
    "20260314_ch1_180509.mp4": LOCAL,
    "18-05-09_2026-03-14.mp4": LOCAL,
    "260314180509.avi": LOCAL,
    "1773511509.mp4": IN_UTC,
    "1773511509500.mp4": LOCAL + ".5Z",
    "front-1773511509.25-x7k2qa.mp4": LOCAL + ".25Z",
    "2026031502/05M09S_1773511509.mp4": IN_UTC,
    "/media/frigate/recordings/2026-03-14/18/front/05.09.mp4": IN_UTC,
    "2026-03-14/001/dav/18/18.05.09-18.05.21[M][0@0][0].dav": LOCAL,
    "Camera1/2026-03-14/18-05-09.mp4": LOCAL,
    "2026/03/14/180509.mp4": LOCAL,
    "record/20260314/18/05.mp4": "2026-03-14T18:05:00",
    "2026Y03M14D18H/05M09S60.mp4": LOCAL,
    "2026-03-01_08-00-00/2026-03-14_18-05-09-back.mp4": LOCAL,
}


@pytest.mark.parametrize("name", NAMES)
def test_a_name_gives_the_time_that_it_spells(name):
    assert named_time(PurePath(name), NOW).readings == (datetime.fromisoformat(NAMES[name]),)


@pytest.mark.parametrize(
    "name",
    [
        "GX010123.MP4",
        "00000000123000000.mp4",
        "VID-20260314-WA0001.mp4",
        "talk-2026-03-14-1080p.mp4",
        "20261399_180509.mp4",
        "19700101_000012.mp4",
        "4010069381.mp4",
        "a1773511509f.mp4",
        "2026-03-14/GX010123.MP4",
        "2026-03-14 18.05.09 Meeting/part2.mp4",
    ],
)
def test_counters_ids_and_days_give_none(name):
    assert named_time(PurePath(name), NOW) is None


def test_a_day_that_may_be_the_month_has_both_readings():
    assert {one.month for one in named_time(PurePath("03-01-2026 08-00-00.mp4"), NOW).readings} == {1, 3}


@pytest.mark.parametrize("name", ["ch1_20260314235955_20260315000007.h264", "A260314_180509_180521.264"])
def test_a_name_with_an_end_gives_the_length(name):
    assert named_time(PurePath(name), NOW).length == 12
