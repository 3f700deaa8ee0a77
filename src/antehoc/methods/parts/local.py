"""Bans, forbidden pairs and lessons, by refitting only the classes that they touch.

No direction moves. A class that has lost a concept picks another, and its weights are fitted again.
Candidates come from the model as it was, so each has the same id whatever else is edited.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from antehoc.concepts.bank import Concepts
from antehoc.concepts.concept import Concept
from antehoc.concepts.corrections import Correction
from antehoc.concepts.statistics import SHOWN
from antehoc.config import Settings
from antehoc.data.dataset import Dataset
from antehoc.data.sampling import balanced_rows
from antehoc.features.patch_index import PatchIndex
from antehoc.features.veil import Veil, with_rim
from antehoc.methods.interface import OutOfCandidatesError, Previewer, Revision
from antehoc.methods.parts.bans import Bans
from antehoc.methods.parts.candidates import best_scores, permitted_pairs, thresholds_for
from antehoc.methods.parts.dictionary import Dictionary, dictionary_for
from antehoc.methods.parts.one_class import LEAST_WEIGHT, OneClass, Sum
from antehoc.methods.parts.patches import Patches, part_heads
from antehoc.methods.parts.pool import ANY_CLASS, Pool
from antehoc.methods.parts.recipe import RECIPE
from antehoc.methods.parts.teaching import scaled, takers, taught
from antehoc.model.predictor import Predictor
from antehoc.model.preview import PreviewPredictor
from antehoc.system.arrays import Floats
from antehoc.training.batches import targets
from antehoc.training.job import Job

SMALLEST_SPAN = 0.05
MOST_PREPARED = 10_000_000  # pairs of image and candidate


def fitted_rows(dataset: Dataset, seed: int) -> NDArray[np.int64]:
    """The images that a local refit learns from. A user's own validation images stay unseen."""
    rows = np.flatnonzero(np.isin(dataset.splits, dataset.learned_splits))
    most = max(RECIPE.scored_images, 12 * len(dataset.classes))
    return rows[balanced_rows(dataset.labels[rows], most, seed)]


class LocalRefit(Previewer):
    """It keeps candidates and scores, so each further edit of the same model costs little."""

    def __init__(
        self, predictor: Predictor, dataset: Dataset, settings: Settings, concepts: Concepts, made: int
    ) -> None:
        """`predictor` has the model as it is before any edit, and `made` counts the ids that it ever gave."""
        self._patches, self._dataset, self._settings = Patches(predictor), dataset, settings
        self._concepts, self._made = concepts, made
        self._rows = torch.from_numpy(fitted_rows(dataset, settings.seed))
        self._fitted = dataset.take(self._rows.numpy())
        self._members = torch.from_numpy(self._fitted.members).to(predictor.workers.device)
        self._own = Pool.of_encoder(concepts.parts, self._patches.encoder)
        self._offers: dict[int, Pool] = {}
        self._taught: dict[str, tuple[Tensor, Tensor]] = {}
        self.index = PatchIndex(dataset.pictures, predictor.extractor.features, self._patches.encoder.embed)
        self._bans = Bans(self._patches, dataset, self.index)

    @torch.no_grad()
    def prepare(self) -> None:
        classes = [
            label for label in range(len(self._dataset.classes)) if label != self._patches.net.task.normal
        ]
        if signatures := [part.signature for part in self._concepts.parts]:
            self._bans.veil(signatures)
        if len(classes) * RECIPE.anchors_per_class * len(self._dataset) <= MOST_PREPARED:
            for start in range(0, len(classes), 4):
                self._candidates(classes[start : start + 4])

    @torch.no_grad()
    def reach(self, revision: Revision) -> tuple[Tensor, Concepts]:
        if (veil := self._veil(revision)) is not None:
            matches = self._bans.matches(veil)
            return with_rim(matches), self._lying_on(matches)
        lessons = self._lessons(revision)
        cosines, peaks = self.index.best(lessons.directions)
        found = peaks.new_zeros(self.index.overviews.patches.shape[:3], dtype=torch.bool)
        found.flatten(1).scatter_(1, peaks, scaled(cosines, lessons.scales) >= SHOWN)
        return with_rim(found), Concepts()

    @torch.no_grad()
    def preview(self, job: Job, revision: Revision) -> tuple[Concepts, Predictor]:
        veil = self._veil(revision)
        hidden = None if veil is None else with_rim(self._bans.matches(veil)).flatten(1)
        concepts, activations = self._refit(job, revision, veil, lambda pool: self._activations(pool, hidden))
        return concepts, PreviewPredictor(job.net, job.extractor, self.index, activations, veil)

    @torch.no_grad()
    def refit(self, job: Job, revision: Revision) -> Concepts:
        """As `preview`, but the backbone looks again at the images that show a banned thing."""
        veil, patches = self._veil(revision), Patches(job.predictor)
        if veil is None:
            return self._refit(job, revision, None, self._activations)[0]

        def seen_again(pool: Pool) -> Tensor:
            self._bans.impose(patches, veil)
            scores = best_scores(patches, self._dataset.pictures, pool.directions)
            given, cosines = patches.encoder.by_source(scores.float())
            return torch.cat([given, scaled(cosines, pool.scales)], 1)

        return self._refit(job, revision, veil, seen_again)[0]

    def _veil(self, revision: Revision) -> Veil | None:
        return self._bans.veil(revision.banned) if revision.banned else None

    def _lying_on(self, matches: Tensor) -> Concepts:
        """The concepts that go with a ban. Whoever named one has seen it as a thing of its own."""
        parts = self._own.take(self._bans.is_banned_thing(matches, self._own.directions)).parts
        return Concepts(part for part in parts if part.name is None)

    def _refit(
        self, job: Job, revision: Revision, veil: Veil | None, activations_of: Callable[[Pool], Tensor]
    ) -> tuple[Concepts, Tensor]:
        """Change the job's network. Returns its concepts, and their activations in all the images."""
        encoder, classifier = part_heads(job.net)
        classes, given = job.dataset.classes, self._concepts.of_kind("given")
        veils = [each for each in (self._patches.net.focus.veil, veil) if each is not None]
        matches = [self._bans.matches(each) for each in veils]
        removals = list(revision.removals)
        if veil is not None:
            named = {each.id for each in job.corrections if each.name}
            lost = [part.id for part in self._lying_on(matches[-1]) if part.id not in named]
            removals += [Correction(key, ban=True) for key in lost]
        had = classifier.allowed.cpu().numpy()
        vacancies = (had & self._concepts.barred(removals, classes)).sum(1)

        pool = self._own.joined(self._lessons(revision)).joined(
            self._candidates(np.flatnonzero(vacancies).tolist())
        )
        concepts = Concepts([*given, *pool.parts])
        is_banned = torch.zeros_like(pool.owners, dtype=torch.bool)
        for each in matches:
            is_banned |= self._bans.is_banned_thing(each, pool.directions)
        barred = concepts.barred([*removals, *job.corrections], classes)
        permitted = permitted_pairs(job, pool.directions, is_banned).cpu().numpy() & ~barred
        owners = pool.owners_after(len(given))
        has_offer = (permitted & (owners == np.arange(len(classes))[:, None])).any(1)
        if (had.any(1) & (vacancies == had.sum(1)) & ~has_offer).any():
            raise OutOfCandidatesError
        activations = activations_of(pool)
        weights, bias = self._sums(job, pool, activations[self._rows], barred, permitted, vacancies)

        is_taught = np.array([concept.kind == "taught" for concept in concepts])
        stays = torch.from_numpy(weights.any(0) | (is_taught & ~barred.all(0))).to(is_banned)
        stays[: len(given)] = True
        pool = pool.take(stays[len(given) :])
        pool.install(encoder)
        kept = torch.from_numpy(weights).to(classifier.bias)[:, stays]
        classifier.set_weights(kept, kept > 0)
        classifier.bias.copy_(torch.from_numpy(bias))
        return Concepts([*given, *pool.parts]), activations[:, stays]

    def _sums(
        self,
        job: Job,
        pool: Pool,
        activations: Tensor,
        barred: NDArray[np.bool_],
        permitted: NDArray[np.bool_],
        vacancies: NDArray[np.int64],
    ) -> tuple[Floats, Floats]:
        """Every class's weights for the given concepts and the pool, and its bias."""
        net, given, known = self._patches.net, self._patches.encoder.given, len(self._concepts)
        _, classifier = part_heads(net)
        old_logits = classifier(self._activations(self._own)[self._rows])[0].double().cpu().numpy()
        weights, bias = np.zeros(barred.shape), classifier.bias.double().cpu().numpy()
        weights[:, :known] = classifier.shared_weights().cpu().numpy()
        weights[barred] = 0
        is_taught = np.array([False] * given + [part.kind == "taught" for part in pool.parts])
        takes = takers(activations, self._members.float()).cpu().numpy() & is_taught & permitted
        takes[:, :known] = False
        seen, members = np.asfortranarray(activations.cpu().numpy(), np.float64), self._fitted.members
        shifts = (np.abs(seen @ weights.T + bias - old_logits) * members).sum(0) / members.sum(0).clip(min=1)
        truth = targets(self._fitted, torch.device("cpu"))
        importance = net.task.image_weights(truth.labels, truth.emphasis).double().numpy()
        merits = np.append(np.ones(given), pool.merits.cpu().numpy()) * ~is_taught
        owners = pool.owners_after(given)
        # A candidate that was named in a preview stays, though a second look might favour another.
        named = {each.id for each in job.corrections if each.name}
        is_named = np.array([False] * given + [part.id in named for part in pool.parts])
        is_touched = (vacancies > 0) | takes.any(1) | (shifts > RECIPE.touched_from)
        for label in np.flatnonzero(is_touched & members.any(0)).tolist():
            to_beat = net.task.to_beat(old_logits, label)
            one = OneClass(seen, members[:, label], old_logits[:, label], to_beat, importance)
            current = one.refitted(Sum(weights[label], bias[label]))
            for _ in range(vacancies[label]):
                used = weights.any(0) | (current.weights > 0)
                has_room = (
                    self._settings.concepts is None
                    or (used & ~is_taught)[given:].sum() < self._settings.concepts
                )
                offered = (
                    permitted[label]
                    & ((owners == ANY_CLASS) | (owners == label))
                    & (used | has_room | (np.arange(len(used)) < given))
                )
                wanted = offered & is_named & (current.weights == 0) & (owners == label)
                must = wanted.any() or not current.weights.any()
                current = one.extended(current, merits * (wanted if wanted.any() else offered), must=must)
            if (has := takes[label] | (is_taught & (current.weights > 0))).any():
                # The others fit the training images already, so a taught concept would be left with no say.
                floors = has * (current.weights * ~is_taught).max()
                current = one.refitted(
                    Sum(np.maximum(current.weights, has * LEAST_WEIGHT), current.bias), floors
                )
            weights[label], bias[label] = current
        return weights, bias

    def _activations(self, pool: Pool, hidden: Tensor | None = None) -> Tensor:
        """(images, given concepts and the pool's parts)."""
        if hidden is None:
            return torch.cat([self._given, scaled(self.index.best(pool.directions).cosines, pool.scales)], 1)
        given, reader = self._given.clone(), self._patches.encoder.attributes
        if reader is not None:
            for rows, units in self.index.batches(hidden.any(1).nonzero()[:, 0]):
                given[rows] = reader(units * ~hidden[rows, :, None]).activations
        return torch.cat([given, scaled(self.index.cosines_without(pool.directions, hidden), pool.scales)], 1)

    @cached_property
    def _given(self) -> Tensor:
        if (reader := self._patches.encoder.attributes) is None:
            return self._own.scales.new_zeros(len(self._dataset), 0)
        return torch.cat([reader(units).activations for _, units in self.index.batches()])

    def _lessons(self, revision: Revision) -> Pool:
        pool = self._own.emptied()
        for name, marked, key in revision.lessons:
            boxes = repr([(image.picture.key, image.boxes) for image in marked])
            if boxes not in self._taught:
                self._taught[boxes] = taught(self._patches, marked)
            direction, scale = self._taught[boxes]
            pool = pool.joined(
                Pool.of(Concepts([Concept(key, "taught", name)]), direction[None], scale[None])
            )
        return pool

    def _candidates(self, classes: Sequence[int]) -> Pool:
        """Each class's anchors that are unlike the model's concepts."""
        pool, train = self._own.emptied(), self._fitted.split("train")
        present = train.class_sizes
        classes = [label for label in classes if present[label] and self._settings.concepts != 0]
        new = {
            label: dictionary_for(self._patches, train, [label], self._settings)
            for label in classes
            if label not in self._offers
        }
        if new:  # one pass over the images for them all
            self.index.best(torch.cat([dictionary.anchors for dictionary in new.values()]))
        for label, dictionary in new.items():
            self._offers[label] = self._offer(label, dictionary)
        for label in classes:
            pool = pool.joined(self._offers[label])
        return pool

    def _offer(self, label: int, dictionary: Dictionary) -> Pool:
        anchors, spreads = dictionary
        cosines, is_own = self.index.best(anchors).cosines[self._rows], self._members[:, label]
        thresholds = thresholds_for(cosines, is_own[:, None].expand_as(cosines))
        spans = (cosines[is_own].quantile(RECIPE.full_strength, 0) - thresholds).clamp(min=SMALLEST_SPAN)
        first = self._made + label * max(RECIPE.anchors_per_class, len(anchors)) + 1
        parts = Concepts(Concept(f"c{first + place}") for place in range(len(anchors)))
        pool = Pool.of(parts, anchors, torch.stack([thresholds, spans], 1))
        merits = (spreads.median() + 1e-6) / (spreads + 1e-6)
        pool = pool._replace(merits=merits.clamp(max=1), owners=torch.full_like(pool.owners, label))
        old = torch.cat([self._own.directions, self._own.anchors])
        is_free = pool.owners.new_tensor([part.id not in self._concepts.ids for part in parts]).bool()
        return pool.take(is_free & ~(anchors @ old.T > RECIPE.same_concept).any(1))
