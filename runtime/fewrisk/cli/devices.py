"""`fewrisk devices`."""

import click


@click.command()
@click.argument("name", required=False)
def devices(name: str | None) -> None:
    """List the device profiles, or print one as TOML to copy."""
    from fewrisk.devices.profile import load_profile, profile_files, profile_path

    if name:
        load_profile(name)
        click.echo(profile_path(name).read_text("utf-8-sig"), nl=False)
        return
    click.echo(f"{'profile':12}{'runtime':12}{'flash KiB':>10}{'RAM KiB':>9}  device")
    for profile in map(load_profile, profile_files()):
        click.echo(
            f"{profile.name:12}{profile.runtime:12}{profile.flash_kib:>10}{profile.ram_kib:>9}  "
            f"{profile.description}"
        )
