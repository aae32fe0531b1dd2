"""Rounds: their data, dates and rescoring."""

from typing import Any

from flask import Blueprint, request
from flask.typing import ResponseReturnValue
from wtforms import Field, FileField, FloatField, IntegerField, MultipleFileField, StringField
from wtforms.validators import InputRequired, NumberRange, Optional
from wtforms.widgets import NumberInput

from caloarena.app import access
from caloarena.app.pages.forms import Form, MomentField, edits, refusals_shown_on
from caloarena.app.pages.layout import link, render
from caloarena.app.pages.navigation import done
from caloarena.app.parameters import round_number
from caloarena.app.rules import console, deletion, intake, organizing, rescoring
from caloarena.app.rules.errors import RuleError
from caloarena.app.rules.viewers import Viewer
from caloarena.app.uploads import required_upload, uploads
from caloarena.data.preparer import Option, Sources, get_preparer
from caloarena.scorer.task import task_names

routes = Blueprint("rounds", __name__, url_prefix="/rounds")


class ScheduleForm(Form):
    name = StringField("Name", [InputRequired()])
    opens_at = MomentField("Opens", description="If empty, only organizers see this round.")
    closes_at = MomentField("Closes", description="An upload that ends before this counts.")
    reveals_at = MomentField("Private scores are revealed", description="If empty, when you say so.")


class NewRoundForm(Form):
    name = StringField("Round name", description="Optional.")


class BundleForm(NewRoundForm):
    bundle = FileField("Zipped bundle", [InputRequired()], description="A zip of the folder from caloarena prepare.")


def _fraction(label: str, presence: InputRequired | Optional, **options: Any) -> FloatField:
    """Make a field that the browser checks, so that a percentage is refused before gigabytes are uploaded."""
    return FloatField(label, [presence, NumberRange(0, 1)], widget=NumberInput(step="any"), **options)


class SourcesForm(NewRoundForm):
    labelled = MultipleFileField("Labelled files", description="They are split into training and test events.")
    test_fraction = _fraction("Test fraction", Optional(), description="Such as 0.2. If empty, the task's default.")
    public_fraction = _fraction("Public share of the test events", InputRequired(), default=Sources.public_fraction)
    train = MultipleFileField(
        "Training files", description="In place of labelled files, for data that is already split."
    )
    test = MultipleFileField("Test files", description="Labelled, or with solution files.")
    solution = MultipleFileField("Solution files", description="As for Kaggle; their ids are kept.")
    geometry = FileField("Geometry", description="A binning XML, for tasks that need one.")


@routes.route("", methods=["GET", "POST"])
@access.organizer
def index(viewer: Viewer) -> ResponseReturnValue:
    round_ = viewer.find_round(round_number())
    form = ScheduleForm(obj=round_)
    if round_ and form.validate_on_submit():
        with refusals_shown_on(form):
            organizing.schedule(viewer.account, round_, edits(form))
            return done("The round is saved.", link(viewer, ".index", round=round_.number))
    jobs = console.recent_jobs(viewer.competition, "prepare")
    deletable = round_ is not None and not deletion.participants_submissions(viewer.competition, round_)
    return render(viewer, "manage/rounds.html", form=form, jobs=jobs, tasks=task_names(), deletable=deletable)


@routes.post("/<any(opens_at, closes_at, reveals_at):date>/now")
@access.organizer
def advance(viewer: Viewer, date: str) -> ResponseReturnValue:
    organizing.advance(viewer.account, viewer.round(round_number()), date)
    messages = {"opens_at": "The round is open.", "closes_at": "The round is closed."}
    return done(messages.get(date, "The private leaderboard is revealed."), link(viewer, ".index"))


@routes.post("/delete")
@access.organizer
def delete(viewer: Viewer) -> ResponseReturnValue:
    deletion.delete_round(viewer.account, viewer.round(round_number()))
    return done("The round is deleted.", link(viewer, ".index", round=None))


@routes.route("/new", methods=["GET", "POST"])
@access.organizer
@access.takes_upload(intake.MAX_DATA_BYTES)
def add(viewer: Viewer) -> ResponseReturnValue:
    task = request.args.get("task")
    options = get_preparer(task).options if task else ()
    fields = {f"option_{option.name}": _option_field(option) for option in options}
    form: Form = type("TaskForm", (SourcesForm,), fields)() if task else BundleForm()
    if request.method == "GET":
        return render(viewer, "manage/new_round.html", form=form, task=task)
    if not form.validate():
        raise RuleError(" ".join(f"{field.label.text}: {field.errors[0]}" for field in form if field.errors))
    recipe = {name: form.data.get(name) for name in ("test_fraction", "public_fraction")}
    recipe |= {"task": task, "options": {each.name: _value(each, form.data[f"option_{each.name}"]) for each in options}}
    files = {field.name: uploads(field.name) for field in form if isinstance(field, FileField)}
    intake.request_round(viewer.account, viewer.competition, form.data["name"] or "", files, recipe)
    return done("The files are uploaded, and a worker is preparing them.", link(viewer, ".index", round=None))


def _option_field(option: Option) -> Field:
    kind: Any = StringField if option.multiple else {int: IntegerField, float: FloatField}.get(option.type, StringField)
    hint = option.help + (" Separate several by spaces." if option.multiple else "")
    label = option.name.replace("_", " ").capitalize()
    field: Field = kind(label, [Optional()], default=option.default, description=hint)
    return field


def _value(option: Option, entered: Any) -> Any:
    if option.multiple:
        return [option.type(word) for word in (entered or "").split()]
    return option.default if entered in (None, "") else entered


@routes.get("/scoring")
@access.organizer
def scoring(viewer: Viewer) -> ResponseReturnValue:
    round_ = viewer.round(round_number())
    return render(
        viewer,
        "manage/scoring.html",
        metrics=rescoring.ranking_metrics(round_),
        remaining=rescoring.still_to_rescore(pending) if (pending := round_.pending_scoring) else 0,
        jobs=console.recent_jobs(viewer.competition, "correct", most=1),
    )


@routes.post("/truth")
@access.organizer
@access.takes_upload(intake.MAX_DATA_BYTES)
def replace_truth(viewer: Viewer) -> ResponseReturnValue:
    intake.request_correction(viewer.account, viewer.round(round_number()), required_upload(), request.form["reason"])
    return done("A worker will check the new truth, and then rescore every submission.", link(viewer, ".scoring"))


@routes.post("/rescore")
@access.organizer
def rescore(viewer: Viewer) -> ResponseReturnValue:
    round_ = viewer.round(round_number())
    rescoring.start_rescore(viewer.account, round_, metric=request.form["metric"], reason=request.form["reason"])
    return done("The boards will switch once every submission is rescored.", link(viewer, ".scoring"))


@routes.post("/rescore/abandon")
@access.organizer
def abandon_rescore(viewer: Viewer) -> ResponseReturnValue:
    rescoring.abandon_rescore(viewer.account, viewer.round(round_number()))
    return done("The rescore is abandoned. The boards stay as they were.", link(viewer, ".scoring"))
