"""A real Prometheus on loopback, with the shipped configuration and rules."""

import subprocess
from contextlib import asynccontextmanager

import httpx

from tests.daemon.running import PATIENCE, answers, eventually
from tests.needs import ROOT, free_port, program

SHIPPED = ROOT / "deploy" / "prometheus"


@asynccontextmanager
async def scraping(port, token, folder):
    """Gives a function from a query to the labels of its results."""
    (folder / "token").write_text(token)
    config = (SHIPPED / "prometheus.yml").read_text()
    for shipped, own in {
        "8420": str(port),
        "15s": "5s",
        "rules.yml": str(SHIPPED / "rules.yml"),
        "# authorization": "authorization",
        "#   credentials_file: /etc/prometheus/framelore-token": f"  credentials_file: {folder}/token",
    }.items():
        config = config.replace(shipped, own)
    (folder / "prometheus.yml").write_text(config)
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"]
    command = [program("prometheus"), *flags, f"--web.listen-address={address}", "--log.level=warn"]
    with subprocess.Popen(command) as process:
        try:
            async with httpx.AsyncClient(base_url=f"http://{address}", timeout=PATIENCE) as http:

                async def query(text):
                    reply = await http.get("/api/v1/query", params={"query": text})
                    return [series["metric"] for series in reply.raise_for_status().json()["data"]["result"]]

                await eventually(lambda: answers(http, "/-/ready"))
                yield query
        finally:
            process.kill()
