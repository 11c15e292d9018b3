"""The gate that every write passes, and the rules that it keeps.

- A subject is one person, with at most two eyes: `admission.py`.
- A person is one subject, and can be found again: `gate.py`.
- A decision is about what its reviewer saw: `docket.py`.
- Erased stays erased, under each of a person's names: `erasure.py` and `bearers.py`.
"""
