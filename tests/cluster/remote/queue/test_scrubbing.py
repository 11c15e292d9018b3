from contextlib import suppress

from cluster.registry.identifying import Identify
from cluster.remote.queue import scrubbing
from tests.support import quick_template, until


def test_a_probe_leaves_the_queues_files_some_time_after_its_answer(client, tmp_path, monkeypatch):
    def is_on_disk():
        scrubber.tick()
        # A rewrite may remove a file while it is being looked for.
        with suppress(FileNotFoundError):
            files = b"".join(path.read_bytes() for path in tmp_path.rglob("appendonly.aof*"))
            return quick_template(0).pixels[9000:9040] in files
        return True

    monkeypatch.setattr(scrubbing, "AFTER_REQUEST", 0.3)
    # The strip could not be looked for in a file that is compressed.
    client.redis.config_set("rdbcompression", "no")
    scrubber = scrubbing.Scrubber(client.redis)
    client.submit(Identify((quick_template(0),)), "ticket", 60)
    until(lambda: is_on_disk() and client.redis.info()["aof_rewrites"] > 2)
    client.lanes.finish("ticket", b"an answer")
    until(lambda: not is_on_disk(), 10)
