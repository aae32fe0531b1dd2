"""See requests as the client sent them, where a reverse proxy stands in between."""

from collections.abc import Iterable
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.middleware.proxy_fix import ProxyFix

from caloarena.app.settings import Settings


def behind_proxies(application: WSGIApplication, config: Settings) -> WSGIApplication:
    """Take the client's address from X-Forwarded-For. The scheme and host are the base URL's, whatever was sent."""
    public = urlsplit(config.base_url)

    def at_public_address(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        environ.update({"wsgi.url_scheme": public.scheme, "HTTP_HOST": public.netloc})
        return application(environ, start_response)

    return ProxyFix(at_public_address, x_for=config.trusted_proxies, x_proto=0)
