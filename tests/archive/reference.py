"""What an archive should hold, worked out plainly, and what it does hold, read with no code of the archive's."""

import json
from collections import defaultdict

from schemas.envelope import Envelope, Erasure
from schemas.limits import RETRY_MEMORY_MS


def expected_events(log):
    """From one partition's (timestamp, record) pairs to each (app, stream)'s (time, event) pairs."""
    kept, seen, clock = [], {}, 0
    for timestamp, record in log:
        clock = max(clock, timestamp)
        if isinstance(record, Erasure):
            kept = [each for each in kept if not (each[0] == record.app and record.covers(each[1], each[3]))]
            clock += 1
        for part in record.slices if isinstance(record, Envelope) else []:
            if part.retry_id is not None:
                if part.retry_id in seen and seen[part.retry_id] > clock - RETRY_MEMORY_MS:
                    continue
                seen[part.retry_id] = clock
            kept += [(part.app, part.stream, clock, event) for event in json.loads(part.events)]
    grouped = defaultdict(list)
    for app, stream, at, event in kept:
        grouped[app, stream].append((at, event))
    return dict(grouped)


def held_events(files):
    """From a mapping of paths to contents, in the same form. It is what `cat` would show."""
    grouped = defaultdict(list)
    for path in sorted(path for path in files if path.endswith(".txt")):
        assert files[path].endswith(b"\n")
        for text in files[path].split(b"\n")[:-1]:
            line = json.loads(text)
            assert list(line) == ["stream", "at", "event"]
            grouped[path.split("/")[0].partition("~")[0], line["stream"]].append((line["at"], line["event"]))
    return dict(grouped)


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
