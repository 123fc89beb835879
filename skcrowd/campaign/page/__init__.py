"""The page to vote in: the workings of ``skcrowd serve``, which needs the ``serve`` extra."""

from skcrowd._utils.optional import require

require("flask", "serve")
require("waitress", "serve")

from skcrowd.campaign.page._server import listen, serve  # noqa: E402
