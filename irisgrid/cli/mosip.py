"""The `mosip` command."""

from pathlib import Path

import click

import irisgrid
from cluster.addresses import secret
from irisgrid.cli.common.options import example, gallery_argument
from irisgrid.cli.common.service import exit_on_signals, log_as_json, log_option


@click.command(
    epilog=example(
        "mosip GALLERY --broker stomp://127.0.0.1:61613 --login https://mosip.example \\\n"
        "      --client-id mosip-abis-client --data-share https://mosip.example --key abis.pem"
    )
)
@gallery_argument
@click.option("--broker", metavar="URL", required=True, help="stomp://HOST:PORT or stomp+ssl://...")
@click.option("--broker-user", help="Its password is in IRISGRID_BROKER_PASSWORD[_FILE].")
@click.option("--broker-ca", type=click.Path(exists=True), help="Certificates to trust for it.")
@click.option("--requests", default="mosip-to-abis", show_default=True, help="The queue to read.")
@click.option("--replies", default="abis-to-mosip", show_default=True, help="The queue to write.")
@click.option("--login", metavar="URL", required=True, help="The authentication manager's origin.")
@click.option("--app-id", default="abis", show_default=True)
@click.option("--client-id", required=True, help="Its secret is in IRISGRID_MOSIP_SECRET[_FILE].")
@click.option(
    "--data-share",
    metavar="URL",
    multiple=True,
    required=True,
    help="An origin from which biometrics may be fetched; repeatable.",
)
@click.option(
    "--key",
    type=click.Path(exists=True, path_type=Path),
    multiple=True,
    help="An RSA private key in PEM, to decrypt with; repeatable.",
)
@click.option("--timeout", default=120.0, show_default=True, help="Seconds to wait for a cluster.")
@log_option
def mosip(
    location: str,
    data_share: tuple[str, ...],
    key: tuple[Path, ...],
    timeout: float,
    log_level: str,
    **settings: str,
) -> None:
    """Answer a MOSIP platform's ABIS requests from a gallery, until interrupted.

    It prints `ready` each time it has connected to the broker.
    """
    try:
        from irisgrid.mosip.abis import Abis
        from irisgrid.mosip.broker import Broker, consume
        from irisgrid.mosip.datashare import DataShare, Login
        from irisgrid.mosip.decryption import load_key
        from irisgrid.mosip.dispatch import Dispatcher
    except ModuleNotFoundError as error:
        raise click.ClickException(f"{error}: install irisgrid's extra, `.[mosip]`") from None

    if not (client_secret := secret("IRISGRID_MOSIP_SECRET")):
        raise click.UsageError("set IRISGRID_MOSIP_SECRET or IRISGRID_MOSIP_SECRET_FILE")
    queues = (settings["broker"], settings["requests"], settings["replies"])
    password = secret("IRISGRID_BROKER_PASSWORD")
    broker = Broker(*queues, settings["broker_user"], password, settings["broker_ca"])
    login = Login(settings["login"], settings["app_id"], settings["client_id"], client_secret)
    share = DataShare(data_share, login)
    keys = [load_key(path, secret("IRISGRID_KEY_PASSPHRASE")) for path in key]
    log_as_json(log_level)
    exit_on_signals()
    with irisgrid.open(location, timeout) as gallery:
        gallery.status()
        consume(broker, Dispatcher(Abis(gallery, share.fetch, keys)), lambda: click.echo("ready"))
