"""The commands of the page: serve it, and hand out its links."""

import re
from argparse import Namespace
from ipaddress import ip_address

from skcrowd.campaign import LEAD, Campaign, Settings, first_link, revoke
from skcrowd.campaign import invite as new_links
from skcrowd.cli._formats import note
from skcrowd.cli._parsing import command, option, positional, positive

HOST, PORT = "127.0.0.1", 8000


@command(
    option("--host HOST", "the address to listen on", default=HOST),
    option("--port PORT", "the port to listen on", type=int, default=PORT),
    option(
        "--patience MINUTES",
        "how long a screener may be away before others get her records",
        type=positive,
        default=15,
    ),
)
def serve(campaign: Campaign, args: Namespace) -> None:
    """Run the review in a browser.

    Start the web page on which screeners answer, one record at a time. The first run
    prints the lead's private link. Open it in a browser to invite the screeners and
    to run the whole review. Leave this command running while people work; Ctrl-C
    stops it. Every answer is stored at once, and the other commands keep working.
    Only this computer can reach the page, unless you give --host. The page is not
    encrypted, so share it only through HTTPS or a private network.

      skcrowd serve review.db
    """
    from skcrowd.campaign import page

    settings = Settings.load(campaign.path)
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
        if address := first_link(campaign.path):
            print(f"The lead's private link, which is shown only now: {url}{address}", flush=True)
        else:
            remedy = f"skcrowd invite {args.campaign} --lead --url {url}"
            print(f"If the lead has lost her link, run: {remedy}", flush=True)
        page.serve(campaign.path, listener, 60 * args.patience)


@command(
    positional("names", "make new links for these screeners", nargs="*", metavar="NAME"),
    option("--lead", "make a new link for the lead"),
    option("--revoke", "end the named links and make no new ones; others get the work"),
    option("--url URL", "where people reach the page", default=f"http://{HOST}:{PORT}"),
)
def invite(campaign: Campaign, args: Namespace) -> None:
    """Make or revoke private links to the page.

    Print a link for the lead and for each screener who never had one. Whoever has a
    link can act as its owner. A new link revokes the earlier one. With --revoke, a
    person gets no more work until invited again; their answers still count.

      skcrowd invite review.db --url https://review.example.org
      skcrowd invite review.db ann              # she has lost hers
      skcrowd invite review.db bo --revoke
    """
    names = args.names + [LEAD] * args.lead
    if not all(args.names) or (args.revoke and not names):
        raise ValueError("Name the screeners whose links are meant, or give --lead.")
    if args.revoke:
        revoke(campaign.path, names)
        return print(f"Links revoked: {len(names)}. Their open requests go to others.")
    if not re.fullmatch(r"https?://[^/?#\s]+/?", args.url):
        raise ValueError(f"Expected a --url such as https://review.example.org; got {args.url!r}.")
    links = new_links(campaign.path, names)
    for name, address in links.items():
        print(f"{name or 'The lead'}: {args.url.rstrip('/')}{address}")
    if links:
        note("Send each person only their own link. It is shown only now.")
    else:
        print("Everybody has had a link. To replace one, name its owner or give --lead.")
