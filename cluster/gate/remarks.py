"""What a write did beside what it was asked to, for its event."""

from dataclasses import replace

from cluster.model.event import Account, Words, say


class Remarks:
    def __init__(self) -> None:
        self._words: Words = ()
        self._cases: list[int] = []
        self.captures: list[int] = []

    def add(self, sentence: str, *names: str, case: int | None = None) -> None:
        self._words += say(f" {sentence}.", *names)
        self._cases += [case] if case else []

    def added_to(self, account: Account) -> Account:
        cases = tuple(dict.fromkeys((*account.cases, *self._cases)))
        words, captures = (*account.words, ".", *self._words), (*account.captures, *self.captures)
        return replace(account, words=words, cases=cases, captures=tuple(dict.fromkeys(captures)))
