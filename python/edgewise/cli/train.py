"""`edgewise train`: what happens before and after a task's own training."""

import contextlib

import edgewise
from edgewise.cli.settings import Settings
from edgewise.cli.tasks import changed_script, find_task, refuse_other_flags


def train(settings: Settings) -> None:
    """Run the task that `settings` name, and write what it gives where they say."""
    edgewise._import_api()
    import torch

    from edgewise.cli import outputs
    from edgewise.cli.results import write_run
    from edgewise.cli.table_files import write_table
    from edgewise.data._tables import check_writable

    task = find_task(settings.task_name())
    refuse_other_flags(settings, task.TRAIN_FLAGS, settings.task_name())
    settings.torch_device()  # These raise now, rather than after the training.
    settings.dialect()
    check_writable(settings.embeddings or "")
    out, embeddings, inputs = settings.out, settings.embeddings, settings.inputs()
    is_part_of_run = bool(out and embeddings and outputs.belongs_to_run(embeddings, out))
    if embeddings and not is_part_of_run:
        outputs.check_embeddings(embeddings, inputs)

    with outputs.run_folder(out, inputs) if out else contextlib.nullcontext() as folder:
        torch.manual_seed(settings.seed)
        edgewise.seed(settings.seed)
        run = task.train(settings)
        if script := changed_script(settings.task_name()):
            run.model.settings["script"] = script
        if embeddings and folder and is_part_of_run:
            write_table(run.embeddings, folder / embeddings.name)
        if folder:
            write_run(folder, run, settings)
    if out:
        print(f"Wrote {', '.join(sorted(file.name for file in out.iterdir()))} in {out}")
    if embeddings and not is_part_of_run:
        outputs.check_embeddings(embeddings, inputs)  # training takes a while
        write_table(run.embeddings, embeddings)
        print(f"Wrote the embeddings to {embeddings}")
