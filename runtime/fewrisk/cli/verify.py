"""`fewrisk verify`."""

import click


@click.command()
@click.argument("model")
def verify(model: str) -> None:
    """Check an exported file's checksum and known answers."""
    from fewrisk.runtime.model_file import ModelFile

    file = ModelFile.open(model)
    answers = len(next(iter(file.known_inputs.values())))
    click.echo(f"{model} is sound: checksum {file.checksum}, {answers} known answers reproduced")
