"""The gate that every write passes, and the rules that it keeps.

- A subject is one person, with at most two eyes: `admission.py`.
- A person is one subject, and can be found again: `gate.py`.
- A decision is about what its reviewer saw: `docket.py`. It can be undone: `parting.py`.
- Erased stays erased, under each of a person's names: `erasure.py`, `bearers.py` and
  `traces.py`. That holds after a restore too: `replay.py`.
"""
