"""Invitations, organizers and teams."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from caloarena.app import access
from caloarena.app.links import reach_warning
from caloarena.app.pages.layout import link, render
from caloarena.app.pages.navigation import done
from caloarena.app.parameters import round_number
from caloarena.app.rules import (
    accounts,
    benchmarks,
    inviting,
    moderation,
    quota,
    results,
    writeups,
)
from caloarena.app.rules.viewers import Viewer

routes = Blueprint("people", __name__)


@routes.get("/invitations")
@access.organizer
def invitations(viewer: Viewer) -> ResponseReturnValue:
    invites = [(invite, inviting.invite_link(invite)) for invite in inviting.invites_of(viewer.competition)]
    organizers = inviting.organizers_of(viewer.competition)
    return render(viewer, "manage/invitations.html", invites=invites, organizers=organizers, warning=reach_warning())


@routes.post("/invitations")
@access.organizer
def invite(viewer: Viewer) -> ResponseReturnValue:
    days = request.form.get("days", 0.0, float)
    inviting.create_invite(viewer.account, viewer.competition, days=days, label=request.form["label"])
    return done("The invitation is ready. Send its link to your participants.", link(viewer, ".invitations"))


@routes.post("/invitations/<int:invite_id>/revoke")
@access.organizer
def revoke(viewer: Viewer, invite_id: int) -> ResponseReturnValue:
    inviting.revoke_invite(viewer.account, viewer.competition, invite_id)
    return done("The invitation is revoked. Those who have joined stay.", link(viewer, ".invitations"))


@routes.post("/organizers/<any(add, remove):action>")
@access.organizer
def change_organizers(viewer: Viewer, action: str) -> ResponseReturnValue:
    change = inviting.add_organizer if action == "add" else inviting.remove_organizer
    change(viewer.account, viewer.competition, accounts.get_user(request.form["name"]))
    return done("The organizers are changed.", link(viewer, ".invitations"))


@routes.get("/teams")
@access.organizer
def teams(viewer: Viewer) -> ResponseReturnValue:
    round_ = viewer.find_round(round_number())
    return render(
        viewer,
        "manage/teams.html",
        teams=moderation.teams_with_counts(viewer.competition),
        writeups={writeup.team_id: writeup for writeup in reversed(writeups.writeups_in(viewer.competition))},
        identical=moderation.identical_submissions(round_) if round_ else [],
    )


@routes.route("/teams/<int:team_id>", methods=["GET", "POST"])
@access.organizer
def team(viewer: Viewer, team_id: int) -> ResponseReturnValue:
    """Show a team. Posting a member's name adds a reset link, which a redirect would have to carry in the cookie."""
    shown, round_ = moderation.get_team(viewer.competition, team_id), viewer.find_round(round_number())
    name = request.form.get("name")
    return render(
        viewer,
        "manage/team.html",
        team=shown,
        reset=(name, moderation.reset_link(viewer.account, accounts.get_user(name))) if name else None,
        quota=quota.quota_of(shown),
        results=results.results_of(round_, shown) if round_ else [],
        writeups=writeups.writeups_of(shown),
    )


@routes.post("/teams/<int:team_id>/<any(grant, disqualify, reinstate, benchmark, rank):action>")
@access.organizer
def change_team(viewer: Viewer, team_id: int, action: str) -> ResponseReturnValue:
    actor, changed = viewer.account, moderation.get_team(viewer.competition, team_id)
    if action == "grant":
        moderation.grant_submissions(actor, changed, request.form.get("count", 0, int))
    elif action == "disqualify":
        moderation.disqualify(actor, changed, request.form["reason"])
    elif action == "reinstate":
        moderation.reinstate(actor, changed)
    else:
        benchmarks.mark_benchmark(actor, changed, is_benchmark=action == "benchmark")
    return done("The team is updated.", link(viewer, ".team", team_id=team_id))
