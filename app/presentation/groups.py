"""A version's weak spots and its results by group, as HTML."""

from collections.abc import Sequence

from markupsafe import Markup

import solvi_engine as sv
from solvi_engine.errors import DefinitionError, EncoderError, InputError, ModelErased
from solvi_engine.public import Version, can_search, group_basis, group_sentences
from solvi_workbench.presentation.cards import spec_at
from solvi_workbench.presentation.markup import render


def measurable(workspace: sv.Workspace, version: Version) -> "sv.BuiltSystem":
    """The version with its model, which scores the examples afresh."""
    if version.retired:
        raise ModelErased("This version's model was erased, so it cannot be measured. A period report has its groups.")
    if not version.examples:
        raise InputError(f"“{version.system}” answers by rules, so it has no examples. A period report has its groups.")
    return workspace.built(version.system, version.number)


def weak_spots_card(workspace: sv.Workspace, version: Version) -> Markup:
    if not ((spec := spec_at(workspace, version.id)) and can_search(spec)):
        return Markup()
    try:
        spots = measurable(workspace, version).weak_spots()
    except sv.SolviError as error:
        return render("parts.notice", f"Weak spots could not be searched for. {error}", "plain")
    return render("groups.weak_spots", spots, group_sentences, group_basis(spec))


def group_cards(workspace: sv.Workspace, version: Version, by: Sequence[str]) -> Markup:
    if not by:
        return Markup()
    try:
        tables = list(map((system := measurable(workspace, version)).groups, by))
    except (DefinitionError, EncoderError) as error:  # The rest of a report needs no model.
        return render("parts.notice", f"The results by group could not be worked out. {error}", "plain")
    return render("groups.cards", tables, group_sentences, group_basis(system.spec))


def groups_body(workspace: sv.Workspace, version: Version, by: Sequence[str]) -> Markup:
    return weak_spots_card(workspace, version) + group_cards(workspace, version, by)
