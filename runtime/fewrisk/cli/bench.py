"""`fewrisk bench`."""

import click


@click.command()
@click.argument("model")
@click.option(
    "--seconds",
    type=click.FloatRange(0.01, 3600),
    default=1.0,
    show_default=True,
    help="How long to keep scoring.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def bench(model: str, seconds: float, as_json: bool) -> None:
    """Measure an exported file's latency and memory on this machine."""
    import json
    from dataclasses import asdict

    from fewrisk.devices.timing import measure

    timing = measure(model, seconds)
    click.echo(json.dumps(asdict(timing), indent=2) if as_json else str(timing))
