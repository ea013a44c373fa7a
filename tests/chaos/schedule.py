"""Turns a seed into waves of faults. Those of a wave overlap, but no two of them touch the same role."""

from tests.chaos import faults
from tests.chaos.faults import FAULTS

_WAVE_SIZES = (3, 6)


def draw_names(draw, count):
    """Every kind comes once before chance has a say, if there is room."""
    names = draw.sample(list(FAULTS), min(count, len(FAULTS)))
    names += draw.choices(list(FAULTS), [fault.weight for fault in FAULTS.values()], k=count - len(names))
    draw.shuffle(names)
    return names


def next_wave(names, roles, draw):
    """Takes faults that can strike now out of `names`, and gives each with its roles."""
    wave, taken = [], set()
    if len(names) > _WAVE_SIZES[0] and draw.random() * len(roles.workers) > sum(each.wanted for each in roles.workers):
        _bring_forward("add a worker", names)  # with few workers, few faults can overlap
    size = draw.randint(*_WAVE_SIZES)
    for name in list(names):
        fault = FAULTS[name]
        if faults.EVERYTHING in fault.needs:
            if not wave:
                names.remove(name)
                return [(fault, [])]
            continue
        choices = [[each for each in _candidates(need, roles) if each not in taken] for need in fault.needs]
        if all(choices) and len(wave) < size:
            chosen = [draw.choice(each) for each in choices]
            taken.update(chosen)
            names.remove(name)
            wave.append((fault, [each for each in chosen if not isinstance(each, str)]))
    if not wave:  # what is left needs more workers, or fewer
        _bring_forward("remove a worker" if names[0] == "add a worker" else "add a worker", names)
        return next_wave(names, roles, draw)
    return wave


def _bring_forward(name, names):
    """It is added if there is none."""
    if name in names:
        names.remove(name)
    names.insert(0, name)


def _candidates(need, roles):
    running = [worker for worker in roles.workers if worker.wanted]
    return {
        faults.WORKER: running,
        faults.NEW_WORKER: [worker for worker in roles.workers if not worker.wanted],
        # The worker behind the proxy always stays.
        faults.SPARE_WORKER: [worker for worker in running if worker is not roles.proxied_worker],
        faults.PROXIED_WORKER: [roles.proxied_worker],
        faults.GATEWAY: roles.gateways,
        faults.ARCHIVER: [roles.archiver],
    }.get(need, [need])
