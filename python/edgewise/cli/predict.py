"""`edgewise predict`: what happens before and after a task's own predicting."""

import edgewise
from edgewise.cli.settings import Request
from edgewise.cli.tasks import find_task, refuse_other_flags


def predict(request: Request) -> None:
    """Apply the run that `request` names, and write the predictions."""
    edgewise._import_api()
    from edgewise.cli import outputs
    from edgewise.cli.model_file import load_run
    from edgewise.cli.table_files import write_table

    request.torch_device()  # These two raise now, rather than after the reading.
    request.dialect()
    out, inputs = request.out, [*request.inputs(), *outputs.files_of_run(request.run)]
    if out:
        outputs.refuse_inputs([out], inputs)
    model, data = load_run(request.run)
    task = find_task(model.settings["task"])
    refuse_other_flags(request, task.PREDICT_FLAGS, model.settings["task"])

    predictions = task.predict(model, data, request)
    if out:
        outputs.check_predictions(out, predictions)
    write_table(predictions, out)
    if out:
        print(f"Wrote {len(predictions):,} predictions to {out}")
