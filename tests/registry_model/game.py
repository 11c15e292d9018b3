"""A game: random steps on a fresh gallery, with the guarantees checked after each."""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from random import Random

import irisgrid
from irisgrid.gallery.transfers import copy_gallery
from tests.registry_model import guarantees
from tests.registry_model.knowledge import Knowledge
from tests.registry_model.steps import Player
from tests.registry_model.view import View

#: A game's length. It keeps the gallery small, and so each step quick.
STEPS = 80


def play(location, folder, seed, steps=STEPS):
    """Count each kind of step with its outcome. Backups go into `folder`."""
    with irisgrid.open(location) as gallery:
        game, player = Game(gallery, location, folder), Player(Random(seed))
        try:
            for _ in range(steps):
                game.take(player.choose(game.view))
            game.take(player.check())
        except Exception as error:
            error.add_note("\n".join([f"Game {seed} went:", *map(str, game.played)]))
            raise
    return Counter((step.kind, _outcome(step)) for step in game.played[:steps])


class Game:
    def __init__(self, gallery, location, folder):
        self.gallery, self._location, self._folder = gallery, location, folder
        gallery.measure([])
        self.view, self.played = View.of(gallery, 0), []
        self._known, self._backups = Knowledge(), {}
        #: These two outlast a restore.
        self._erasures, self._questions = [], {}

    def take(self, step):
        self.played.append(step)
        if step.method == "back_up":
            return self._back_up(*step.arguments)
        # These two rewrite events, so all are read again.
        after_event = 0 if step.method in ("forget", "restore") else self.view.events[-1].number
        self._call(step)
        before, after = self.view, View.of(self.gallery, after_event)
        if step.method == "restore":
            before, known = self._backups[step.arguments[0]]
            self._known = deepcopy(known)
            guarantees.check_restore(self._known, self._erasures, after)
            self._known.learn_restore(self._erasures, after)
        else:
            guarantees.check_refusal(step, before, after)
            guarantees.check_forcing(step, before, after)
            guarantees.check_decision(self._known, step, before, after)
            guarantees.check_undoing(self._known, step, before, after)
            self._known.learn(step, before, after)
            self._erasures += [one for one in self._known.erasures if one not in self._erasures]
        guarantees.check_eyes(after)
        guarantees.check_authentication(step, after)
        guarantees.check_pairs(self._known, after)
        guarantees.check_awaiting(self._known, step, self.gallery.status())
        guarantees.check_history(self._known, step, before, after)
        guarantees.check_numbering(self._questions, after)
        guarantees.check_erased(self._known, after)
        guarantees.check_forgotten(self._known, after)
        guarantees.check_soundness(step, after, after_event)
        self.view = after
        return None

    def _call(self, step):
        if step.method == "restore":
            step.answer = self.gallery.restore(self._backup(*step.arguments))
            return
        try:
            answer = getattr(self.gallery, step.method)(*step.arguments, **step.options)
            step.answer = list(answer) if isinstance(answer, Iterator) else answer
        except irisgrid.InvalidRequest as error:
            step.refusal = error

    def _back_up(self, number):
        copy_gallery(self._location, self._backup(number))
        self._backups[number] = self.view, deepcopy(self._known)

    def _backup(self, number):
        return self._folder / f"backup-{number}"


def _outcome(step):
    if step.refusal:
        return type(step.refusal).__name__
    answers = step.answer if isinstance(step.answer, list) else [step.answer]
    if step.method in ("delete", "forget"):
        (erasure,) = getattr(step.answer, "erasures", answers)
        return "erased" if erasure.found else "no such subject"
    if step.method == "restore":
        return "erased again" if step.answer.erased_again else "done"
    statuses = sorted({answer.status for answer in answers if hasattr(answer, "status")})
    return "mixed" if len(statuses) > 1 else next(iter(statuses), "done")
