"""`fewrisk demo`."""

import shlex
from importlib import import_module
from pathlib import Path

import click

_EVENTS_KEPT = 20


@click.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="fewrisk-demo",
    show_default=True,
    help="The folder for the demo's files.",
)
@click.option("--fhr", is_flag=True, help="Go from simulated fetal heart rate traces to an alarm.")
@click.option("--vitals", is_flag=True, help="Go from simulated charts of vital signs to an alarm.")
@click.pass_context
def demo(context: click.Context, out: Path, fhr: bool, vitals: bool) -> None:
    """Train, export and score on example data."""

    def run_command(*args: str) -> None:
        click.secho(f"\n$ fewrisk {shlex.join(args)}", bold=True)
        context.find_root().command.main(args, "fewrisk", standalone_mode=False)

    if fhr and vitals:
        raise click.UsageError("choose one of --fhr and --vitals")
    if fhr or vitals:
        monitor_demo = import_module(f"fewrisk.cli.{'fhr' if fhr else 'vitals'}_demo")
        out.mkdir(parents=True, exist_ok=True)
        monitor_demo.run(out, run_command)
        return

    import pandas as pd
    from sklearn.datasets import load_breast_cancer
    from sklearn.metrics import roc_auc_score

    from fewrisk.runtime.files import write_atomically

    source = load_breast_cancer(as_frame=True)
    table = source.data.assign(diagnosis=source.target_names[source.target])
    table = table.sample(frac=1, random_state=0)
    known, new = table[:400], table[400:]
    known = known.drop(known.index[known.diagnosis == "malignant"][_EVENTS_KEPT:])
    train, test, model, exported, scores = (
        str(out / name)
        for name in ("train.csv", "new.csv", "model.fewrisk", "model.onnx", "scores.csv")
    )
    out.mkdir(parents=True, exist_ok=True)
    write_atomically(train, known.to_csv(index=False).encode())
    write_atomically(test, new.to_csv(index=False).encode())
    click.echo(
        "Wisconsin breast cancer data (Wolberg, Street and Mangasarian), from scikit-learn, "
        f"thinned to {_EVENTS_KEPT} malignant rows."
    )
    run_command("train", train, "--label", "diagnosis", "--positive", "malignant", "-o", model)
    run_command("export", model, "--target", "onnx", "-o", exported)
    run_command("score", exported, test, "-o", scores)

    scored, malignant = pd.read_csv(scores), (new.diagnosis == "malignant").to_numpy()
    alert, clear = ((scored.decision == word).to_numpy() for word in ("alert", "clear"))
    click.echo(
        "\nThe warnings above are expected. A few measurements nearly settle this diagnosis,"
        f" and {malignant.mean():.0%} of the new rows are malignant, far more than in training."
    )
    click.echo(
        f"On {len(new)} new patients: AUROC {roc_auc_score(malignant, scored.risk):.3f}; alerts "
        f"for {alert[malignant].sum()} of {malignant.sum()} malignant and "
        f"{alert[~malignant].sum()} of {(~malignant).sum()} benign; "
        f"{clear[malignant].sum()} malignant called clear."
    )
