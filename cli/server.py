"""The commands that run the platform: `serve`, `demo` and `worker`."""

import ipaddress
import socket
from collections.abc import Callable

import click

from caloarena.cli.output import progress_bars, say
from caloarena.cli.supervisor import Child, supervising
from caloarena.scorer.errors import InputError

host_option = click.option(
    "--host",
    envvar="CALOARENA_HOST",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on; 0.0.0.0 serves your network.",
)
port_option = click.option(
    "--port",
    envvar="CALOARENA_PORT",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="The port; 0 takes a free one.",
)


@click.command()
@host_option
@port_option
@click.option("--worker/--no-worker", default=None, help="Run a worker too.  [default: unless a broker is set]")
def serve(host: str, port: int, worker: bool | None) -> None:
    """Run the web server, with a worker unless a broker is set."""
    _run(host, port, worker, list)


@click.command()
@host_option
@port_option
def demo(host: str, port: int) -> None:
    """Serve practice competitions, with accounts to try them."""
    _run(host, port, True, _set_up_demo)


@click.command()
@click.option("--check", is_flag=True, help="Start none, but fail unless a worker on this host is alive.")
def worker(check: bool) -> None:
    """Run a worker, which scores submissions."""
    from caloarena.app.factory import open_installation
    from caloarena.app.logs import configure_logging
    from caloarena.app.rules.console import live_workers

    configure_logging()
    app = open_installation()
    if check:
        with app.app_context():
            if not any(each.name.startswith(f"{socket.gethostname()}:") for each in live_workers()):
                raise click.ClickException("No worker on this host has reached the database lately.")
    else:
        from caloarena.worker.keeper import Keeper

        Keeper(app).run()


def _run(host: str, port: int, with_worker: bool | None, set_up: Callable[[], list[str]]) -> None:
    from caloarena.app.factory import open_installation
    from caloarena.app.settings import load_settings, settings

    config = load_settings()
    # Bound here, so that requests wait, and are not refused, while the web server starts or restarts.
    with (
        _listen(host, port) as listener,
        supervising(config.stop_seconds) as children,
        open_installation(config).app_context(),
    ):
        settings().remember_address(_address(listener))
        if not settings().broker_url if with_worker is None else with_worker:
            children.append(Child("worker"))
        else:
            say("This server runs no worker. Start one or more with `caloarena worker`.")
        details = set_up()
        children.append(Child("web", listener))
        click.echo("\n".join([f"CaloArena is running at {settings().public_url}", *details]))
        say(f"Its data is in {settings().home}. Press Ctrl-C to stop.")


def _set_up_demo() -> list[str]:
    from caloarena.app.demo import demo_sign_ins, ensure_demo_competitions
    from caloarena.baselines.registry import entries, unavailable

    sign_ins = demo_sign_ins()
    with progress_bars() as progress:
        ensure_demo_competitions(progress)
    if hint := unavailable(entry for entry in entries() if entry.benchmark):
        say(f"Some baselines are left off the boards. {hint}")
    return [f"  Sign in as {name} with the password {password}" for name, password in sign_ins.items()]


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port.") from error
    # Connections inherit these, so an upload whose sender has vanished ends in minutes and frees its thread.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if hasattr(socket, "TCP_KEEPIDLE"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
    return listener


def _address(listener: socket.socket) -> str:
    """Return the URL under which others reach this socket."""
    import psutil

    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        own = (each for card in psutil.net_if_addrs().values() for each in card if each.family == socket.AF_INET)
        host = next((each.address for each in own if not ipaddress.ip_address(each.address).is_loopback), "127.0.0.1")
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
