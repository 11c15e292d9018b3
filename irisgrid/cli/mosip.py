"""The commands for a MOSIP platform: `mosip` and `unchecked`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import irisgrid
from cluster.addresses import secret
from irisgrid.cli.common import output
from irisgrid.cli.common.options import example, gallery_argument, json_option
from irisgrid.cli.common.service import exit_on_signals, log_as_json, log_option

if TYPE_CHECKING:
    from irisgrid.mosip.packets import Packet


@click.command(
    epilog=example(
        "mosip GALLERY --broker stomp://127.0.0.1:61616 --login https://mosip.example \\\n"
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
@click.option("--app-id", default="regproc", show_default=True, help="For the login.")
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
@click.option(
    "--pass-unchecked",
    is_flag=True,
    help="List people with no usable iris, but do not hold them: another engine checks them.",
)
@click.option("--timeout", default=120.0, show_default=True, help="Seconds to wait for a cluster.")
@log_option
def mosip(
    location: str,
    data_share: tuple[str, ...],
    key: tuple[Path, ...],
    pass_unchecked: bool,
    timeout: float,
    log_level: str,
    **settings: str,
) -> None:
    """Answer a MOSIP platform's ABIS requests from a gallery, until interrupted.

    It logs in to MOSIP, and then prints `ready` each time it has subscribed at the broker.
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
    share.log_in()
    log_as_json(log_level)
    exit_on_signals()
    with irisgrid.open(location, timeout) as gallery:
        gallery.status()
        abis = Abis(gallery, share.fetch, keys, pass_unchecked)
        consume(broker, Dispatcher(abis), lambda: click.echo("ready"))


@click.command(
    epilog=example(
        "unchecked GALLERY", "unchecked GALLERY --pass REFERENCE --note 'seen in person'"
    )
)
@gallery_argument
@click.option("--all", "decided_too", is_flag=True, help="Also list those passed or refused.")
@click.option("--pass", "to_pass", metavar="REFERENCE", help="Let MOSIP's next attempt through.")
@click.option("--refuse", metavar="REFERENCE", help="Fail MOSIP's further attempts.")
@click.option("--note", help="Why, to be kept with the decision.")
@click.option("--forget", metavar="REFERENCE", help="Erase a reference from the list.")
@json_option
def unchecked(
    location: str,
    decided_too: bool,
    to_pass: str | None,
    refuse: str | None,
    note: str | None,
    forget: str | None,
    as_json: bool,
) -> None:
    """List the people from MOSIP who wait because their irises cannot be checked, or decide on one.

    A decision holds for all of a packet's references.
    """
    from cluster.registry.packets import DecideUnchecked, ForgetUnchecked, not_listed
    from irisgrid.mosip.packets import packets

    if sum(reference is not None for reference in (to_pass, refuse, forget)) > 1:
        raise click.UsageError("give only one of --pass, --refuse and --forget")
    if note is not None and to_pass is None and refuse is None:
        raise click.UsageError("--note goes with --pass or --refuse")
    with irisgrid.open(location) as gallery:
        if to_pass is not None:
            gallery.connection.run(DecideUnchecked(to_pass, "passed", note))
        elif refuse is not None:
            gallery.connection.run(DecideUnchecked(refuse, "refused", note))
        elif forget is not None:
            if not gallery.connection.run(ForgetUnchecked(forget)):
                raise not_listed(forget)
        else:
            _show([p for p in packets(gallery) if decided_too or p.decision == "waiting"], as_json)


def _show(packets: "list[Packet]", as_json: bool) -> None:
    if as_json:
        for packet in packets:
            output.print_json(packet)
        return
    rows = [
        (p.references[-1], p.first_seen, len(p.references), p.decision, p.decided_by, p.reason)
        for p in packets
    ]
    output.print_table(("Reference", "First seen", "Attempts", "Decision", "By", "Reason"), rows)
