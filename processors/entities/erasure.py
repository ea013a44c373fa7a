"""Takes an erased store off the entities topic, and then out of the state, a step at a time."""

from itertools import islice

from processors.effects import Effects
from processors.entities.fold import decode_head
from processors.entities.keys import first_field, text_of
from processors.entities.store import Store
from processors.state.store import after

STEP_KEYS = 256


def sweep(store: Store, successor: Store | None, effects: Effects, now: int) -> bool:
    """Says whether the store is gone. The successor is the one that its channel has had since."""
    state, keys, record = store.state, store.keys, store.record
    if record.unpublished_to is not None:
        heads = list(islice(state.scan(keys.heads + record.unpublished_to, after(keys.heads)), STEP_KEYS))
        for key, packed in heads:
            name, head = key[len(keys.heads) :], decode_head(packed)
            newer = successor and state.get(successor.keys.heads + name)
            if head.exists and not (newer and decode_head(newer).exists):
                store.emit(head.type, text_of(name[len(first_field(name, 0)) :]), None, now)
            record.unpublished_to = name + b"\0"
        if not heads:
            record.unpublished_to = None
        store.save_record()
        return False
    for prefix in sorted((keys.keepers, keys.segments)):
        if found := [key for key, _ in islice(state.scan(max(prefix, store.swept_to), after(prefix)), STEP_KEYS)]:
            for key in found:
                state.delete(key)
            store.swept_to = found[-1]
            effects.rows += len(found)
            return False
    state.delete(keys.record)
    state.drop(keys.local)
    return True
