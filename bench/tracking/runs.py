"""Our tracker on a video, with a record of what the detector gave it, and the detector alone on every frame."""

from dataclasses import dataclass, field

from framelore.ingest.codec.probe import probe
from framelore.ingest.files.playback import play_file
from framelore.ingest.perception import RECORDING_CLOCK
from framelore.ingest.sight import Sight
from framelore.ingest.tracking.detections import to_candidates
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import Retraction, Sighting
from framelore.models.client import Models


class Recorder:
    """Stands between `Models` and the workers. It is all that knows how the detector is called, and our NMS."""

    def __init__(self, workers):
        self._workers = workers
        self._found = []
        self.calls = 0
        self.people = {}
        """By the time of each frame that the detector saw any part of: the box and score of each person."""

    async def run(self, call):
        result = await self._workers.run(call)
        if call.method == "detect":
            # Boxes are fractions of the image that was passed, whatever the look. That must be the whole frame.
            self._found.append(result)
            self.calls += 1
        return result

    def close_frame(self, frame):
        """The calls since the last time were all about this frame."""
        if self._found:
            kept = to_candidates([one for found in self._found for one in found], frame.image)
            self.people[frame.time] = [(one.box, one.score) for one in kept if one.label == "person"]
        self._found = []


@dataclass
class Run:
    recorder: Recorder
    stored: dict = field(default_factory=dict)
    told: dict = field(default_factory=dict)
    """By the time of each analysed frame, how many people were said to be in view just then."""

    @property
    def sightings(self):
        return people_in(self.stored.values())

    def keep(self, records):
        for record in records:
            if isinstance(record, Retraction):
                self.stored.pop(record.id, None)
            else:
                self.stored[record.id] = record


def people_in(records):
    return [one for one in records if isinstance(one, Sighting) and one.label == "person" and not one.scenery]


async def frames_of(video, settings):
    async for media in play_file(probe(video), 0, settings):
        if isinstance(media, Frame):
            yield media


async def track(video, settings, workers) -> Run:
    run = Run(Recorder(workers))
    sight = Sight("bench", settings, Models(run.recorder), RECORDING_CLOCK)
    async for frame in frames_of(video, settings):
        async for records in sight.see(frame):
            run.keep(records)
        run.recorder.close_frame(frame)
        run.told[frame.time] = sum(one.present for one in people_in(await sight.peek()))
    run.keep(await sight.flush())
    return run


async def detect_every_frame(video, settings, workers) -> Recorder:
    recorder = Recorder(workers)
    async for frame in frames_of(video, settings):
        await Models(recorder).detect(frame.image)
        recorder.close_frame(frame)
    return recorder
