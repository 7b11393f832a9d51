"""`edgewise predict`: what happens before and after a task's own predicting."""

import edgewise
from edgewise.cli.settings import Request
from edgewise.cli.tasks import changed_script, find_task, refuse_other_flags
from edgewise.errors import DGLError


def predict(request: Request) -> None:
    """Apply the run that `request` names, and write the predictions."""
    edgewise._import_api()
    from edgewise.cli import outputs
    from edgewise.cli.model_file import load_run
    from edgewise.cli.table_files import write_table
    from edgewise.data._tables import check_writable

    request.torch_device()  # These two raise now, rather than after the work.
    request.dialect()
    out, inputs = request.out, [*request.inputs(), *outputs.files_of_run(request.run)]
    if out:
        outputs.refuse_inputs([out], inputs)
        check_writable(out)
    model, data = load_run(request.run)
    name = str(model.settings.get("task"))
    if (script := model.settings.get("script")) and not changed_script(name):
        raise DGLError(
            f"{request.run} was trained by a changed script, and only that knows the model. "
            f"Run: python {script} predict {request.run} ..."
        )
    task = find_task(name)
    refuse_other_flags(request, task.PREDICT_FLAGS, name)

    predictions = task.predict(model, data, request)
    if out:
        outputs.check_predictions(out, predictions)
    write_table(predictions, out)
    if out:
        print(f"Wrote {len(predictions):,} predictions to {out}")
