"""The commands of the page: serve it, and hand out its links."""

import re
from argparse import Namespace
from ipaddress import ip_address

from skcrowd import campaign
from skcrowd.cli._formats import note
from skcrowd.cli.campaign._running import open_campaign


def serve(args: Namespace) -> None:
    """Serve the page until Ctrl-C."""
    from skcrowd.campaign import page

    path = open_campaign(args).path
    settings = campaign.read_terms(path)
    if settings.custom_model is not None:
        raise ValueError(
            f"{args.campaign} was created with model={settings.custom_model}, which the page "
            "cannot run. Go on from Python, with Campaign(path, model=...)."
        )
    with page.listen(args.host, args.port) as listener:
        host, port = listener.getsockname()[:2]
        if not ip_address(host).is_loopback:
            note(
                "Others can reach this page, and it is not encrypted. Share it only through HTTPS "
                "or a private network."
            )
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        print(f"Serving {args.campaign} at {url}. Ctrl-C stops.")
        if address := campaign.first_link(path):
            print(f"The lead's private link, which is shown only now: {url}{address}", flush=True)
        else:
            command = f"skcrowd invite {args.campaign} --lead --url {url}"
            print(f"If the lead has lost her link, run: {command}", flush=True)
        page.serve(path, listener, 60 * args.patience)


def invite(args: Namespace) -> None:
    """Print new links, or revoke some."""
    path, names = open_campaign(args).path, args.names + [campaign.LEAD] * args.lead
    if not all(args.names) or (args.revoke and not names):
        raise ValueError("Name the screeners whose links are meant, or give --lead.")
    if args.revoke:
        campaign.revoke(path, names)
        return print(f"Links revoked: {len(names)}. Their open requests go to others.")
    if not re.fullmatch(r"https?://[^/?#\s]+/?", args.url):
        raise ValueError(f"Expected a --url such as https://review.example.org; got {args.url!r}.")
    links = campaign.invite(path, names)
    for name, address in links.items():
        print(f"{name or 'The lead'}: {args.url.rstrip('/')}{address}")
    if links:
        note("Send each person only their own link. It is shown only now.")
    else:
        print("Everybody has had a link. To replace one, name its owner or give --lead.")
