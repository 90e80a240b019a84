"""The daemon and its commands on two Ray nodes, with real models."""

import asyncio
import json
from pathlib import Path

import pytest

from framelore.config.settings import load_settings
from framelore.daemon.cli.doctor.cluster import check_cluster
from framelore.daemon.connect import connect
from framelore.daemon.service import workers_for
from tests.daemon.running import SAMPLE, eventually, pictures_in, serving, states
from tests.ingest.films import ffmpeg
from tests.needs import free_port
from tests.servers.ray_nodes import ADDRESS, Nodes, in_own_network, processes_of

# Speech is heard by one worker, so that its model loads once.
CLUSTER = {"address": ADDRESS, "workers": {"speech": {"count": 1}, "slow": {"count": 1}}}
STAGES = {"stages": ["sightings", "speech"]}
QUESTIONS = ["How many people were there?", "How many cats were there?", "Did anyone say rocket?"]


async def answers_about(folder, data, workers):
    async with connect(load_settings(data=data, defaults=STAGES), create=True, workers=workers) as client:
        questions = [{"question": text, "method": "compute"} for text in QUESTIONS]
        request = {"files": [str(folder)], "start": "2026-03-01T08:00:00Z", "questions": questions}
        return [
            [report["status"], report["value"], report["answer"], report["gaps"]]
            async for report in client.replay(request)
            if report.get("type") not in ("progress", "notice")
        ]


def holds_detector(node):
    return any("/detector-" in part.path for process in processes_of(node) for part in process.memory_maps())


async def on_two_nodes(folder):
    folder = Path(folder)
    settings = load_settings(cluster=CLUSTER)
    with Nodes() as nodes:
        head, other = await nodes.start(cpus=1), await nodes.start(cpus=1)
        findings = await asyncio.to_thread(check_cluster, settings)
        assert [finding.status for finding in findings] == ["ok"] * 3, findings
        with workers_for(settings) as workers:
            answers = await answers_about(folder / "tapes", folder / "replayed", workers)
            (folder / "answers.json").write_text(json.dumps(answers))
            assert holds_detector(head) and holds_detector(other)

            streams = {"door": {"url": str(folder / "live.mp4"), "stages": ["sightings"]}}
            async with serving(folder / "live", workers, until="/healthz", streams=streams) as http:

                async def seen():
                    return (await http.get("/api/timeline?kind=sighting")).json()["items"]

                async def ended():
                    return await states(http) == {"door": "ended"}

                await eventually(seen)
                nodes.kill(other)
                await eventually(ended)
                sightings = await seen()
                cats = (await http.post("/api/ask", json={"question": QUESTIONS[1], "method": "compute"})).json()
                (folder / "live.json").write_text(json.dumps([sightings, cats]))


@pytest.mark.thorough
async def test_a_cluster_answers_as_one_machine_does_and_loses_no_sighting_with_a_node(tmp_path, real_workers):
    (tapes := tmp_path / "tapes").mkdir()
    ffmpeg("-i", SAMPLE, "-t", 8, "-preset", "ultrafast", tapes / "launch.mp4")
    ffmpeg("-ss", 15, "-i", SAMPLE, "-t", 3, "-an", "-preset", "ultrafast", tapes / "cat.mp4")
    ffmpeg("-i", SAMPLE, "-t", 18, "-an", "-preset", "ultrafast", "-g", 10, tmp_path / "live.mp4")
    local = await answers_about(tapes, tmp_path / "local", real_workers)
    assert [value for _, value, _, _ in local] == [1, 1, True]

    await in_own_network(on_two_nodes, tmp_path)

    assert json.loads((tmp_path / "answers.json").read_text()) == local
    sightings, cats = json.loads((tmp_path / "live.json").read_text())
    assert sorted(one["label"] for one in sightings if one["label"] in ("person", "cat")) == ["cat", "person"]
    # On a slow machine the file has ended long before the question.
    assert cats["value"] == 1 and all(gap["reason"] == "offline" for gap in cats["gaps"]), cats["answer"]


async def test_while_the_cluster_is_away_a_stream_is_recorded_and_its_sight_is_a_gap(tmp_path):
    ffmpeg("-i", SAMPLE, "-t", 6, "-an", "-preset", "ultrafast", "-g", 10, tmp_path / "live.mp4")
    streams = {"door": {"url": str(tmp_path / "live.mp4"), "stages": ["sightings"]}}
    cluster = {"address": f"127.0.0.1:{free_port()}"}
    async with serving(tmp_path / "data", None, until="/healthz", streams=streams, cluster=cluster) as http:

        async def ended():
            return await states(http) == {"door": "ended"}

        await eventually(ended)
        assert "is away" in (await http.get("/readyz")).text
        (gap,) = (await http.get("/api/timeline?kind=gap")).json()["items"]
        assert gap["duration"] > 5
        assert pictures_in((await http.get(gap["clip"])).content) > 1
