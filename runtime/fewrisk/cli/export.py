"""`fewrisk export`."""

import click

from fewrisk.cli.summary import operating_point
from fewrisk.cli.training_options import SHARE
from fewrisk.runtime.files import check_output, write_atomically


@click.command()
@click.argument("model")
@click.option("--target", type=click.Choice(["onnx"]), default="onnx", show_default=True)
@click.option("--fhr", is_flag=True, help="Take raw FHR windows, and keep an alarm state.")
@click.option("--sensitivity", type=SHARE, help="Set the threshold for another sensitivity.")
@click.option("--prevalence", type=SHARE, help="Move the risk to another share of events.")
@click.option("-o", "--output", required=True, metavar="PATH", help="What to write.")
def export(
    model: str,
    target: str,
    fhr: bool,
    sensitivity: float | None,
    prevalence: float | None,
    output: str,
) -> None:
    """Freeze a trained model into a file for a device."""
    from fewrisk.export.onnx_file import build_onnx
    from fewrisk.training import RiskClassifier

    check_output(output, [model])
    estimator = RiskClassifier.load(model)
    if sensitivity or prevalence:
        estimator = estimator.retargeted(sensitivity=sensitivity, prevalence=prevalence)
    if fhr:
        from fewrisk.fhr.export import build_monitor

        content = build_monitor(estimator)
    else:
        content = build_onnx(estimator)
    write_atomically(output, content)
    click.echo(f"Wrote {output} ({len(content) / 1000:.0f} KB), after running it against the model")
    fitted = estimator.model_.fitted
    point = operating_point(estimator.threshold_, fitted.held_out_figures())
    click.echo(f"At a prevalence of {fitted.prevalence:.1%}, expect for {point}")
